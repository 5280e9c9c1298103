#pragma once

#include <xgrad/autodiff/backward/gradients.hpp>
#include <xgrad/autodiff/runtime/no_grad.hpp>

#include <span>
#include <string>

namespace xg {

namespace detail {
class Recording;
}  // namespace detail

struct TapeOptions {
    /// Retains the recording after `gradient`, so that `gradient` can be called again.
    bool persistent = false;
};

struct GradientOptions {
    /// The gradient of the result, of the result's shape. Without it, the result must have one element.
    Tensor upstream{};
    /// Accepts sources that the result does not depend on. A Tensor source gets zeros.
    bool allow_unused = false;
};

/// Records every op of its thread, from its construction until its first `gradient` or its destruction.
/// Tapes nest: an outer tape records the backward pass of an inner one, which gives higher-order derivatives.
/// Another thread may call `gradient` once the tape is closed, and may destroy it at any time.
class Tape {
public:
    Tape() : Tape(TapeOptions{}) {}
    explicit Tape(TapeOptions options);
    Tape(const Tape&) = delete;
    Tape& operator=(const Tape&) = delete;
    ~Tape();

    /// The gradients of `result` with respect to Tensors and Variables: a Tensor for one source, an array for several.
    template <TensorLike... Sources>
        requires(sizeof...(Sources) > 0)
    auto gradient(const GradientOptions& options, const Tensor& result, const Sources&... sources) {
        std::array<Tensor, sizeof...(Sources)> gradients;
        compute_gradients(options, result, std::array{Source(sources)...}, gradients);
        if constexpr (sizeof...(Sources) == 1) {
            return std::move(gradients[0]);
        } else {
            return gradients;
        }
    }
    std::vector<Tensor> gradient(const GradientOptions& options, const Tensor& result,
                                 const std::vector<Tensor>& sources);
    /// Parameters that `result` does not depend on are omitted.
    Gradients gradient(const GradientOptions& options, const Tensor& result, const std::vector<Variable>& parameters);

    template <class... Sources>
    auto gradient(const Tensor& result, const Sources&... sources) {
        return gradient(GradientOptions{}, result, sources...);
    }
    Gradients gradient(const Tensor& result, const std::vector<Variable>& parameters) {
        return gradient(GradientOptions{}, result, parameters);
    }

    /// Stops recording, without running a backward pass.
    void close();

    /// The recording as a Graphviz graph. `gradient` empties a tape that is not persistent.
    std::string to_dot() const;
    /// Prints the recording, one op per line.
    friend std::ostream& operator<<(std::ostream& out, const Tape& tape);

    // Engine internals.
    detail::Recording& recording() { return *recording_; }

private:
    struct Source {
        Source(const Tensor& tensor) : Source(tensor.id(), tensor.node().layout) {}
        Source(const Variable& variable) : Source(variable.get_source_id(), variable.read_node()->layout) {}
        Source(detail::TensorId source_id, const detail::Layout& layout)
            : id(source_id), shape(layout.shape), dtype(layout.dtype), device(layout.device) {}
        detail::TensorId id;
        Shape shape;
        DType dtype;
        Device device;
    };

    void compute_gradients(const GradientOptions& options, const Tensor& result, std::span<const Source> sources,
                           std::span<Tensor> gradients);
    /// Leaves the gradients of unused sources undefined. Returns whether `result` is on the tape at all.
    bool run_backward_pass(const GradientOptions& options, const Tensor& result,
                           std::span<const detail::TensorId> source_ids, std::span<Tensor> gradients);

    detail::Recording* recording_;
    bool is_persistent_;
    bool is_consumed_ = false;
};

}  // namespace xg
