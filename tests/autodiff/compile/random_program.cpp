#include "autodiff/compile/random_program.hpp"

#include <xgrad/autodiff/backward/tape.hpp>
#include <xgrad/autodiff/ops/reduce.hpp>
#include <xgrad/autodiff/ops/shape.hpp>
#include <xgrad/autodiff/ops/sources.hpp>
#include <xgrad/optim/adam.hpp>
#include <xgrad/optim/sgd.hpp>

namespace xg::test {
namespace {

bool is_broadcastable(const Shape& source_shape, const Shape& target_shape) {
    if (source_shape.size() > target_shape.size()) return false;
    const auto is_compatible = [](Index size, Index target_size) { return size == 1 || size == target_size; };
    return std::equal(source_shape.begin(), source_shape.end(), target_shape.end() - source_shape.size(),
                      is_compatible);
}

}  // namespace

RandomProgram::RandomProgram(std::uint64_t seed)
    : seed_(seed),
      structure_sampler_(seed),
      value_sampler_(~seed),
      generator_(seed),
      dtype_(sample_from({f32, f32, f64})) {
    do {
        for (Index& size : sizes_)
            size = sample_from({1, 2, 3, 3, 5, 7, 8, 13, 16, 16, 33, 64, 70, 131, 300, 601, 2100});
    } while (std::ranges::max({sizes_[0] * sizes_[1], sizes_[1] * sizes_[2], sizes_[0] * sizes_[2]}) >
             max_element_count);

    const auto [batch_size, feature_count, hidden_size] = sizes_;
    for (const Shape& shape : {Shape{hidden_size, feature_count}, Shape{hidden_size}, Shape{feature_count, hidden_size},
                               Shape{feature_count}}) {
        weights_.emplace_back(value_sampler_.uniform(shape, dtype_, -0.3, 0.3));
    }
    if (sample_one_in(6)) weights_[2].assign(transpose(weights_[0]));
    accumulator_ = Variable(zeros({batch_size, feature_count}, dtype_));
    if (sample_one_in(2)) {
        optimizer_ =
            std::make_unique<optim::Adam>(weights_, optim::AdamOptions{.weight_decay = sample_from({0.0, 0.1})});
    } else {
        optimizer_ = std::make_unique<optim::SGD>(weights_, optim::SGDOptions{.momentum = sample_from({0.0, 0.9})});
    }
    carried_state_ = value_sampler_.uniform({batch_size, hidden_size}, dtype_);
}

Tensors RandomProgram::run(int call_index, const std::function<void()>& invoke_body) {
    call_index_ = call_index;
    nesting_depth_ = 0;
    structure_sampler_ = Sampler(seed_ * 31 + 7);
    const Tensor outer_input = make_input({sizes_[0], sizes_[1]}, dtype_);
    values_ = {carried_state_, outer_input};
    std::optional<Tape> tape;
    if (sample_one_in(6)) tape.emplace();
    try {
        invoke_body();
    } catch (const InjectedException&) {
        outputs_.push_back(values_.back());
    }
    values_.clear();
    if (tape) {
        Tensor loss = sum(outer_input);
        for (const Tensor& output : outputs_) loss += sum(output);
        outputs_.push_back(tape->gradient(loss, outer_input));
    }
    // Copies, so that the next call can still update in place.
    for (const Variable& weight : weights_) outputs_.push_back(weight * 1);
    outputs_.push_back(accumulator_ * 1);
    return std::exchange(outputs_, {});
}

void RandomProgram::body() {
    run_random_ops(1 + structure_sampler_.sample_index(20));
    if (sample_one_in(4) && call_index_ == throwing_call) throw InjectedException();
    outputs_.push_back(run_random_ops(1 + structure_sampler_.sample_index(20)));
    carried_state_ = tanh(carried_state_ + pick_broadcastable(carried_state_.shape(), dtype_)).to(dtype_);
    values_.clear();
}

Index RandomProgram::sample_size() {
    if (sample_one_in(40)) return 0;
    const auto size_index = static_cast<std::size_t>(structure_sampler_.sample_index(3));
    return sizes_.at(size_index) + (size_index == 0 && call_index_ == larger_batch_call ? 1 : 0);
}

Tensor RandomProgram::make_input(const Shape& shape, DType dtype) {
    const Tensor x =
        dtype == boolean ? value_sampler_.uniform(shape, i64).to(boolean) : value_sampler_.uniform(shape, dtype);
    return sample_one_in(5)
               ? with_memory_layout(x, memory_layouts.at(static_cast<std::size_t>(structure_sampler_.sample_index(4))))
               : x;
}

Tensor RandomProgram::make_random_input() {
    Shape shape;
    for (int rank = sample_from({0, 1, 2, 2, 2, 2, 3, 3, 4}); rank > 0; --rank) {
        const Index size = sample_size();
        shape.push_back(shape.numel() * size <= max_element_count ? size : 1);
    }
    return make_input(shape, sample_from({dtype_, dtype_, dtype_, dtype_, f32, f64, i64, boolean}));
}

Tensor RandomProgram::pick_recent() {
    const Index count = std::ssize(values_);
    return values_.end()[-1 - structure_sampler_.sample_index(std::min(count, sample_from<Index>({1, 1, 3, count})))];
}

Tensor RandomProgram::pick_recent_float() {
    const Tensor x = pick_recent();
    return is_floating(x.dtype()) ? x : x.to(dtype_);
}

Tensor RandomProgram::pick_recent_with_axes() {
    const Tensor x = pick_recent();
    return x.dim() > 0 && x.numel() > 0 ? x : make_input({sizes_[0], sizes_[2]}, dtype_);
}

Tensor RandomProgram::pick_broadcastable(const Shape& shape, DType dtype) {
    for (int attempt = 0; attempt < 3; ++attempt) {
        if (Tensor x = pick_recent(); is_broadcastable(x.shape(), shape)) return x;
    }
    Shape operand_shape = shape.part(
        sample_one_in(3) ? static_cast<int>(structure_sampler_.sample_index(shape.size() + 1)) : 0, shape.size());
    for (Index& size : operand_shape) size = sample_one_in(3) ? 1 : size;
    return make_input(operand_shape, dtype);
}

Tensor RandomProgram::pick_with_shape(const Shape& shape, DType dtype) {
    for (int attempt = 0; attempt < 6; ++attempt) {
        const Tensor x = pick_recent();
        if (x.numel() == shape.numel()) return reshape(x, shape).to(dtype);
    }
    return sample_one_in(6) ? broadcast_to(pick_broadcastable(shape, dtype), shape).to(dtype)
                            : make_input(shape, dtype);
}

Tensor RandomProgram::run_random_ops(Index count) {
    using P = RandomProgram;
    ++nesting_depth_;
    for (Index i = 0; i < count; ++i) {
        const OpGenerator common =
            sample_from({&P::apply_unary, &P::apply_unary, &P::apply_binary, &P::apply_binary, &P::apply_binary,
                         &P::apply_binary, &P::apply_where, &P::apply_cast, &P::apply_reduction, &P::apply_reduction,
                         &P::apply_matmul, &P::apply_view, &P::apply_view});
        const OpGenerator occasional = sample_from(
            {&P::make_random_input, &P::make_random_input, &P::apply_normalization, &P::apply_slice, &P::apply_slice,
             &P::apply_concat, &P::apply_indexing, &P::apply_noise, &P::apply_duplicate_op, &P::apply_assignment});
        const OpGenerator compound = sample_from({&P::apply_gradient, &P::apply_gradient, &P::apply_gradient,
                                                  &P::run_training_step, &P::run_training_step, &P::run_training_step,
                                                  &P::apply_nested_call, &P::apply_branch, &P::apply_invalid_index});
        const OpGenerator op_generator =
            nesting_depth_ < 3 && sample_one_in(9) ? compound : sample_from({common, common, occasional});
        values_.push_back((this->*op_generator)());
        if (sample_one_in(7)) outputs_.push_back(values_.back());
    }
    --nesting_depth_;
    return values_.back();
}

}  // namespace xg::test
