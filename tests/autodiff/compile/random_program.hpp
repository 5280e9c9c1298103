#pragma once

#include "support/checks.hpp"
#include "support/samples.hpp"

#include <xgrad/autodiff/ops/random.hpp>
#include <xgrad/optim/optimizer.hpp>

namespace xg::test {

/// A random stateful function. The seed determines its ops; its values, offsets and branches change between calls.
class RandomProgram {
public:
    static constexpr int call_count = 8;
    /// Some programs throw this partway through one call.
    struct InjectedException {};

    explicit RandomProgram(std::uint64_t seed);

    /// Runs call `call_index` through `invoke_body`, which must call `body`. Returns the outputs and the Variables'
    /// values.
    Tensors run(int call_index, const std::function<void()>& invoke_body);
    void body();

private:
    using OpGenerator = Tensor (RandomProgram::*)();
    static constexpr Index max_element_count = 40000;
    static constexpr int throwing_call = 4;
    static constexpr int larger_batch_call = 6;

    /// True with probability 1 / `count`.
    bool sample_one_in(Index count) { return structure_sampler_.sample_index(count) == 0; }
    template <class T>
    T sample_from(std::initializer_list<T> options) {
        return options.begin()[structure_sampler_.sample_index(std::ssize(options))];
    }
    Index sample_size();
    Index sample_axis(const Tensor& x) { return structure_sampler_.sample_index(x.dim()); }
    double sample_scalar() { return value_sampler_.sample_real(0.5, 1.5); }

    // Operands.
    Tensor make_input(const Shape& shape, DType dtype);
    Tensor make_random_input();
    Tensor pick_recent();
    Tensor pick_recent_float();
    Tensor pick_recent_with_axes();
    /// An operand that broadcasts to `shape`.
    Tensor pick_broadcastable(const Shape& shape, DType dtype);
    Tensor pick_with_shape(const Shape& shape, DType dtype);

    /// Runs `count` random ops, and returns the result of the last.
    Tensor run_random_ops(Index count);

    // The op generators, in random_ops.cpp.
    Tensor apply_unary();
    Tensor apply_binary();
    Tensor apply_where();
    Tensor apply_cast();
    Tensor apply_reduction();
    Tensor apply_normalization();
    Tensor apply_matmul();
    Tensor apply_view();
    Tensor apply_slice();
    Tensor apply_concat();
    Tensor apply_indexing();
    Tensor apply_noise();
    Tensor apply_duplicate_op();
    Tensor apply_branch();
    Tensor apply_invalid_index();
    Tensor apply_assignment();
    Tensor apply_gradient();
    Tensor apply_nested_call();
    Tensor run_training_step();

    Tensor run_network(const Tensor& x, Sampler& sampler) const;

    std::uint64_t seed_;
    Sampler structure_sampler_;  // reset before each call
    Sampler value_sampler_;
    Generator generator_;
    std::array<Index, 3> sizes_{};
    DType dtype_;
    std::vector<Variable> weights_;
    Variable accumulator_;
    std::unique_ptr<optim::Optimizer> optimizer_;

    int call_index_ = 0;
    int nesting_depth_ = 0;
    Tensors values_;  // the candidate operands of later ops
    Tensors outputs_;
    Tensor carried_state_;  // from the previous call
};

}  // namespace xg::test
