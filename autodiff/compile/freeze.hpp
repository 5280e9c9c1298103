// Inference: a function that is traced once into an immutable snapshot, which threads can share.
#pragma once

#include <xgrad/autodiff/compile/compile.hpp>
#include <xgrad/autodiff/runtime/callable.hpp>
#include <xgrad/autodiff/runtime/variable.hpp>

#include <span>

namespace xg {

namespace detail {
struct Snapshot;
class RunnerMemory;
}  // namespace detail

/// A non-owning view of row-major elements: any contiguous container or span of float, double, Index or bool.
template <class Byte>
struct Buffer {
    template <class T>
        requires Element<std::remove_const_t<T>> && (std::is_const_v<Byte> || !std::is_const_v<T>)
    Buffer(T* first, std::size_t size)
        : data(reinterpret_cast<Byte*>(first)),
          count(static_cast<Index>(size)),
          dtype(dtype_of<std::remove_const_t<T>>) {}

    template <class Container>
        requires requires(Container& container) { Buffer(std::data(container), std::size(container)); }
    Buffer(Container&& container)
        : Buffer(std::data(container), std::size(container)) {}  // NOLINT(bugprone-forwarding-reference-overload)

    Byte* data;
    Index count;
    DType dtype;
};

/// Runs a frozen function on the calling thread, without allocating, locking or recording. Each thread needs its own.
class Runner {
public:
    using Input = Buffer<const std::byte>;
    using Output = Buffer<std::byte>;

    explicit Runner(std::shared_ptr<const detail::Snapshot> snapshot);
    Runner(Runner&& other) noexcept;
    Runner& operator=(Runner&& other) noexcept;
    ~Runner();

    /// Sizes and dtypes must match the example inputs and their results. An out-of-range index throws before any
    /// output is written.
    void run(Input input, Output output) { run_all({&input, 1}, {&output, 1}); }
    void run(std::initializer_list<Input> inputs, std::initializer_list<Output> outputs) { run_all(inputs, outputs); }
    /// Like `run`, for a number of inputs and outputs that is known only at run time.
    void run_all(std::span<const Input> inputs, std::span<const Output> outputs);

private:
    std::unique_ptr<detail::RunnerMemory> memory_;
};

/// The result of `freeze`. It is immutable, so later changes to the model don't affect it.
class Frozen {
public:
    using Function = std::function<std::vector<Tensor>(const std::vector<Tensor>&)>;
    /// Like `freeze`, for a number of inputs that is known only at run time.
    Frozen(const Function& function, const std::vector<Tensor>& examples, const CompileOptions& options = {});

    /// Creates a `Runner`, and allocates all the memory that its runs need.
    Runner runner() const { return Runner(snapshot_); }

    /// Runs on tensors with the shapes of the example inputs. The results are not differentiable:
    /// `gradient` throws if it would have to pass through them to an input.
    std::vector<Tensor> call(const std::vector<Tensor>& inputs) const;
    /// Returns the first result of `call`.
    template <TensorLike... Inputs>
    Tensor operator()(const Inputs&... inputs) const {
        return call({Tensor(inputs)...}).front();
    }

    /// The plan, one job per line.
    std::string plan() const;

private:
    std::shared_ptr<const detail::Snapshot> snapshot_;
};

/// Traces `function` on the shapes and dtypes of `examples`, capturing the current values of Variables and constants.
/// `function` returns a Tensor, or an array, pair, tuple or vector of them. Throws if `function` assigns to a Variable,
/// draws random numbers or reads the value of a tensor.
template <class Function, TensorLike... Examples>
Frozen freeze(Function&& function, const Examples&... examples) {
    const auto call_with_vectors = [&](const std::vector<Tensor>& inputs) {
        const auto results = detail::call_unpacked<sizeof...(Examples)>(function, inputs);
        if constexpr (requires { std::tuple_size<decltype(results)>::value; }) {
            return std::apply([](const auto&... result) { return std::vector<Tensor>{result...}; }, results);
        } else {
            return std::vector<Tensor>{results};
        }
    };
    return {call_with_vectors, {Tensor(examples)...}};
}

}  // namespace xg
