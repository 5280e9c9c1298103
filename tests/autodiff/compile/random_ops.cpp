// The op generators of RandomProgram.
#include "autodiff/compile/random_program.hpp"

#include <xgrad/autodiff/backward/tape.hpp>
#include <xgrad/autodiff/compile/compile.hpp>
#include <xgrad/autodiff/ops/fused.hpp>
#include <xgrad/autodiff/ops/index.hpp>
#include <xgrad/autodiff/ops/linalg.hpp>
#include <xgrad/autodiff/ops/reduce.hpp>
#include <xgrad/autodiff/ops/shape.hpp>
#include <xgrad/autodiff/ops/sources.hpp>
#include <xgrad/autodiff/support/error.hpp>
#include <xgrad/autodiff/transforms/checkpoint.hpp>
#include <xgrad/autodiff/transforms/custom_op.hpp>

namespace xg::test {
namespace {

Tensor apply_activation(Index kind, const Tensor& x) {
    if (kind == 0) return relu(x);
    if (kind == 1) return tanh(x);
    return kind == 2 ? sigmoid(x) : x * 0.5;
}

}  // namespace

Tensor RandomProgram::apply_unary() {
    using Unary = Tensor (*)(const Tensor&);
    const auto function = sample_from<Unary>({neg, abs, sign, relu, tanh, tanh, sin, sigmoid, erf, floor, logical_not});
    return function == logical_not ? function(pick_recent()) : function(pick_recent_float());
}

Tensor RandomProgram::apply_binary() {
    using Binary = Tensor (*)(const Operand&, const Operand&);
    const auto function = sample_from<Binary>({add, add, add, sub, mul, mul, maximum, minimum, lt, eq});
    const Tensor x = function == mul || function == sub ? pick_recent_float() : pick_recent();
    if (sample_one_in(5)) return sample_one_in(2) ? function(x, sample_scalar()) : function(call_index_ + 1, x);
    const Tensor y = pick_broadcastable(x.shape(), x.dtype());
    if (sample_one_in(10)) return x / (abs(y.to(dtype_)) + 1);
    return sample_one_in(2) ? function(x, y) : function(y, x);
}

Tensor RandomProgram::apply_where() {
    const Tensor x = pick_recent();
    const Tensor other = pick_broadcastable(x.shape(), x.dtype());
    return where(pick_broadcastable(x.shape(), dtype_) > sample_scalar() - 1, x, other);
}

Tensor RandomProgram::apply_cast() {
    const DType dtype = sample_from({f32, f64, i64, boolean});
    // Sums of small integers cannot overflow.
    return dtype == i64 ? where(pick_recent() > 0, 3, -2) : pick_recent().to(dtype);
}

Tensor RandomProgram::apply_reduction() {
    using Reduction = Tensor (*)(const Tensor&, const Dims&, bool);
    const Tensor x = sample_one_in(4) ? pick_recent() : pick_recent_float();
    Shape axes;
    for (int axis = 0; axis < x.dim(); ++axis) {
        if (sample_one_in(2)) axes.push_back(axis);
    }
    const bool keepdim = sample_one_in(2);
    if (x.numel() == 0 || !is_floating(x.dtype())) return sample_from<Reduction>({sum, any})(x, axes, keepdim);
    return sample_from<Reduction>({sum, sum, mean, mean, amax, amin, logsumexp})(x, axes, keepdim);
}

Tensor RandomProgram::apply_normalization() {
    const Tensor x = pick_recent_with_axes().to(dtype_);
    const Index axis = sample_axis(x);
    if (sample_one_in(2)) return sample_from({softmax, log_softmax, cumsum})(x, axis);
    return (x - mean(x, axis, true)) * rsqrt(var(x, axis, {.correction = 0, .keepdim = true}) + 0.1);
}

Tensor RandomProgram::apply_matmul() {
    const Tensor x = pick_recent_with_axes().to(dtype_);
    const Index inner_size = x.shape().back();
    Index width = sample_one_in(5) ? 1 : sample_size();
    if (std::max(inner_size, x.numel() / inner_size) * width > max_element_count) width = 2;
    const double scale = 1 / static_cast<double>(inner_size);
    if (sample_one_in(3)) {
        const Tensor bias = sample_one_in(3) ? Tensor() : pick_with_shape({width}, dtype_);
        return tanh(linear(x, pick_with_shape({width, inner_size}, dtype_), bias));
    }
    if (x.dim() == 3 && x.size(0) * inner_size * width <= max_element_count && sample_one_in(2)) {
        return matmul(x, pick_with_shape({x.size(0), inner_size, width}, dtype_)) * scale;
    }
    if (x.dim() == 2 && inner_size * inner_size <= max_element_count && sample_one_in(4))
        return matmul(transpose(x), x) * scale;
    if (x.dim() == 2 && sample_one_in(3)) return matmul(pick_with_shape({width, inner_size}, dtype_), transpose(x));
    return matmul(
        x, sample_one_in(6) ? pick_with_shape({inner_size}, dtype_) : pick_with_shape({inner_size, width}, dtype_));
}

Tensor RandomProgram::apply_view() {
    const Tensor x = pick_recent_with_axes();
    const Index axis = sample_axis(x);
    switch (structure_sampler_.sample_index(7)) {
        case 0:
            return flip(x, axis);
        case 1:
            return flatten(x, axis);
        case 2:
            return reshape(x, {x.size(axis), -1});
        case 3:
            return x.dim() < 4 ? unsqueeze(x, axis) : squeeze(x);
        case 4:
            return x.dim() < 4 && 3 * x.numel() <= max_element_count ? broadcast_to(x, x.shape().with_new_axis(0, 3))
                                                                     : x;
        case 5:
            return contiguous(x);
        default:
            return transpose(x, axis, sample_axis(x));
    }
}

Tensor RandomProgram::apply_slice() {
    const Tensor x = pick_recent_with_axes();
    const Index axis = sample_axis(x);
    const Index size = x.size(axis);
    if (sample_one_in(3)) return select(x, axis, value_sampler_.sample_index(size));
    const Index length = sample_from({size, size - 1, (size + 1) / 2, Index{1}});
    return narrow(x, axis, value_sampler_.sample_index(size - length + 1), length);
}

Tensor RandomProgram::apply_concat() {
    Tensor x = pick_recent_with_axes();
    if (2 * x.numel() > max_element_count) return x;
    const Tensor y = pick_with_shape(x.shape(), x.dtype());
    if (sample_one_in(4)) return pad(x, {0, 1});
    return x.dim() < 4 && sample_one_in(3) ? stack({x, y}, sample_axis(x)) : cat({y, x}, sample_axis(x));
}

Tensor RandomProgram::apply_indexing() {
    const Tensor x = pick_recent_with_axes().to(dtype_);
    const Index axis = sample_axis(x);
    if (sample_one_in(2)) return gather(x, axis, argmax(sin(x), axis, true));
    const auto size = static_cast<double>(x.size(axis));
    if (sample_one_in(2)) return index_select(x, axis, value_sampler_.uniform({x.size(axis)}, i64, 0, size));
    return scatter_add(x, axis, value_sampler_.uniform(x.shape(), i64, 0, size), pick_with_shape(x.shape(), dtype_));
}

Tensor RandomProgram::apply_noise() {
    const Tensor x = pick_recent_float();
    if (sample_one_in(2))
        return masked_scale(x, random_mask(x.shape(), sample_scalar() / 2, generator_), sample_scalar());
    return x + (sample_one_in(2) ? rand(x.shape(), generator_, dtype_) : randn(x.shape(), generator_, dtype_));
}

Tensor RandomProgram::apply_duplicate_op() {
    const OpGenerator op_generator =
        sample_from({&RandomProgram::apply_unary, &RandomProgram::apply_reduction, &RandomProgram::apply_slice});
    const Sampler saved_sampler = structure_sampler_;
    Tensor first = (this->*op_generator)();
    structure_sampler_ = saved_sampler;
    const Tensor second = (this->*op_generator)();
    if (sample_one_in(2)) outputs_.push_back(second);
    if (sample_one_in(2)) values_.push_back(first);
    return sample_one_in(2) ? second : maximum(first, second);
}

Tensor RandomProgram::apply_branch() {
    const Tensor x = pick_recent_float();
    const double total = sum(x).item();
    outputs_.push_back(tensor(total));
    return total > 0 ? sin(x) : cos(x);
}

Tensor RandomProgram::apply_invalid_index() {
    Tensor x = pick_recent_with_axes();
    const Tensor past_the_end = full({1}, x.size(0), i64);
    try {
        return index_select(x, 0, past_the_end - call_index_ % 2);
    } catch (const Error&) {
        return narrow(x, 0, 0, 1);
    }
}

Tensor RandomProgram::apply_assignment() {
    const Variable& target =
        sample_one_in(2) ? accumulator_ : weights_.at(static_cast<std::size_t>(structure_sampler_.sample_index(4)));
    const Tensor before = target;
    if (sample_one_in(4)) {
        weights_[2].assign(reshape(weights_[0], weights_[2].shape()));
    } else if (sample_one_in(2)) {
        target.assign(target * 0.9 + tanh(pick_broadcastable(target.shape(), dtype_)) * 0.1);
    }
    return sample_one_in(2) ? before : target.value();
}

Tensor RandomProgram::apply_gradient() {
    const Tensor x = values_.emplace_back(pick_recent_float() * sample_scalar());
    Tape tape;
    const Tensor y = run_random_ops(1 + structure_sampler_.sample_index(6));
    const Tensor loss = sum(sin(y.to(dtype_))) + mean(square(tanh(x)));
    if (sample_one_in(2)) return tape.gradient(loss, x);
    const auto [dx, dw] = tape.gradient({.allow_unused = true}, loss, x, weights_[0]);
    values_.push_back(dw);
    return dx;
}

Tensor RandomProgram::apply_nested_call() {
    if (sample_one_in(2)) return compile([&] { return run_random_ops(3); })();
    const auto halving = custom_op(
        "halving", [](Arg x) { return x / 2; }, [](Arg upstream, Arg /*result*/, Arg /*x*/) { return upstream / 2; });
    const Tensor x = pick_recent_float();
    if (sample_one_in(2)) return halving(x);
    return checkpoint([this](Arg t) { return tanh(t * rand(t.shape(), generator_, t.dtype())); }, x);
}

Tensor RandomProgram::run_network(const Tensor& x, Sampler& sampler) const {
    Tensor hidden = apply_activation(sampler.sample_index(4), linear(x, weights_[0], weights_[1]));
    if (sampler.sample_index(3) == 0) hidden = masked_scale(hidden, random_mask(hidden.shape(), 0.8, generator_), 1.25);
    if (sampler.sample_index(4) == 0) hidden = hidden - mean(hidden, sampler.sample_index(2), true);
    const bool tied = sampler.sample_index(3) == 0;
    return apply_activation(sampler.sample_index(4), tied ? matmul(hidden, weights_[0]) + weights_[3]
                                                          : linear(hidden, weights_[2], weights_[3]));
}

Tensor RandomProgram::run_training_step() {
    const Tensor x = tanh(pick_with_shape({sizes_[0] + (call_index_ == larger_batch_call ? 1 : 0), sizes_[1]}, dtype_));
    if (sample_one_in(4)) outputs_.push_back(sample_one_in(2) ? weights_[0].value() : select(weights_[2], 0, 0));
    optimizer_->set_lr(sample_scalar() / 50);
    Tape tape;
    const auto forward = [this, sampler = Sampler(structure_sampler_.next_word())](Arg batch) {
        Sampler replay_sampler = sampler;
        return run_network(batch, replay_sampler);
    };
    const Tensor y = sample_one_in(6) ? checkpoint(forward, x) : forward(x);
    const Tensor loss = mean(squared_error(y, x));
    const Gradients gradients = tape.gradient(loss, weights_);
    if (sample_one_in(5)) values_.push_back(gradients.at(weights_[0]));
    if (sample_one_in(5)) values_.push_back(weights_[0]);
    optimizer_->step(gradients);
    if (sample_one_in(6)) optimizer_->step(gradients);
    return sample_one_in(2) ? loss : y;
}

}  // namespace xg::test
