#include <xgrad/autodiff/backward/backward_pass.hpp>
#include <xgrad/autodiff/backward/batched_rules.hpp>
#include <xgrad/autodiff/ops/reduce.hpp>
#include <xgrad/autodiff/ops/shape.hpp>
#include <xgrad/autodiff/runtime/dispatch.hpp>
#include <xgrad/autodiff/transforms/derivatives.hpp>
#include <xgrad/autodiff/transforms/row_independence.hpp>

namespace xg {

using detail::fail;
using detail::Recording;
using detail::TensorId;
using detail::Tensors;

namespace {

/// A tensor or Variable with respect to which a Jacobian is taken.
struct JacobianSource {
    TensorId id;
    Shape shape;
    DType dtype;
};

void check_differentiable(std::string_view description, DType dtype) {
    if (!is_floating(dtype)) fail("jacobian", description, " must be f32 or f64, not ", dtype);
}

/// The Jacobian of `result` with respect to each of `sources`, with which it shares its first `batch_rank` axes.
/// Each position in the result's other axes gives a one-hot upstream gradient, and each backward pass takes several.
Tensors compute_jacobian_blocks(Recording& recording, const Tensor& result, const std::vector<JacobianSource>& sources,
                                int batch_rank) {
    check_differentiable("the result", result.dtype());
    std::vector<TensorId> source_ids;
    for (const JacobianSource& source : sources) {
        check_differentiable("each input", source.dtype);
        source_ids.push_back(source.id);
    }
    check_cut_paths(recording, result, source_ids);
    const Index row_count = result.shape().numel(0, batch_rank);
    const Index output_count = result.shape().numel(batch_rank, result.dim());
    const Index max_chunk_size = detail::choose_backward_batch_size(recording, result, source_ids);
    const DeviceScope device_scope(result.device());
    const Tensor indices = arange(output_count);
    std::vector<Tensors> chunks(sources.size());  // each is (row_count, chunk_size, the source's other axes)
    for (Index first = 0; first < output_count; first += max_chunk_size) {
        const Index chunk_size = std::min(max_chunk_size, output_count - first);
        const Tensor one_hot =
            (reshape(narrow(indices, 0, first, chunk_size), {chunk_size, 1, 1}) == indices).to(result.dtype());
        const Tensor upstream = reshape(broadcast_to(one_hot, {chunk_size, row_count, output_count}),
                                        chunk_size == 1 ? result.shape() : result.shape().with_new_axis(0, chunk_size));
        Tensors gradients(sources.size());
        run_backward(recording, {result, upstream, source_ids, gradients, /*consume=*/false});
        for (std::size_t i = 0; i < sources.size(); ++i) {
            const Shape shape{chunk_size, row_count, sources[i].shape.numel(batch_rank, sources[i].shape.size())};
            if (gradients[i].defined()) chunks[i].push_back(transpose(reshape(gradients[i], shape), 0, 1));
        }
    }
    Tensors blocks;
    for (std::size_t i = 0; i < sources.size(); ++i) {
        const Shape shape = result.shape().concat(sources[i].shape.part(batch_rank, sources[i].shape.size()));
        blocks.push_back(chunks[i].empty() ? zeros(shape, sources[i].dtype) : reshape(cat(chunks[i], 1), shape));
    }
    return blocks;
}

/// One vector of all gradients, in the order of `variables`, with zeros for those that are absent.
Tensor flatten_gradients(const Gradients& gradients, const std::vector<Variable>& variables) {
    std::vector<Tensor> parts;
    for (const Variable& variable : variables) {
        const Tensor* gradient = gradients.find(variable, parts.size());
        parts.push_back(gradient != nullptr ? flatten(*gradient) : flatten(zeros_like(detach(variable))));
    }
    return cat(parts);
}

}  // namespace

Tensor detail::make_argument(const Operand& argument) {
    if (argument.tensor() != nullptr) return pass_through(*argument.tensor());
    return argument.to(promote_types(argument.dtype(), f32));
}

Tensor detail::compute_inner_product(std::string_view function_name, std::span<const Tensor> a,
                                     std::span<const Tensor> b) {
    if (a.size() != b.size()) fail(function_name, "there are ", a.size(), " inputs but ", b.size(), " vectors");
    Tensor total;
    for (std::size_t i = 0; i < a.size(); ++i) {
        if (a[i].shape() != b[i].shape()) {
            fail(function_name, "input ", i, " has shape ", a[i].shape(), " but its vector has shape ", b[i].shape());
        }
        total = i == 0 ? sum(a[i] * b[i]) : total + sum(a[i] * b[i]);
    }
    return total;
}

void detail::check_scalar(std::string_view function_name, const Tensor& value) {
    if (value.numel() != 1)
        fail(function_name, "the function's value must have one element, but its shape is ", value.shape());
}

std::vector<Tensors> detail::compute_jacobians(const std::function<Tensors(const Tensors&)>& f, const Tensors& inputs,
                                               int batch_rank) {
    Tensors arguments;
    std::vector<JacobianSource> sources;
    for (const Tensor& input : inputs) {
        const Tensor& argument = arguments.emplace_back(make_argument(input));
        sources.push_back({argument.id(), argument.shape(), argument.dtype()});
    }
    Recording recording;
    const Tensors results = f(arguments);
    recording.close();
    std::vector<Tensors> blocks;
    for (const Tensor& result : results) {
        if (batch_rank > 0) check_row_independence("batch_jacobian", recording, arguments[0], result);
        blocks.push_back(compute_jacobian_blocks(recording, result, sources, batch_rank));
    }
    return blocks;
}

Tensor jacobian(const detail::UnaryFunction& f, const Tensor& x) { return jacobian(f, std::array{x})[0]; }
Tensor hessian(const detail::UnaryFunction& f, const Tensor& x) { return hessian(f, std::array{x})[0][0]; }

Tensor batch_jacobian(const detail::UnaryFunction& f, const Tensor& x) {
    const auto call_checked = [&](const Tensors& arguments) {
        const Tensor result = f(arguments[0]);
        if (x.dim() == 0 || result.dim() == 0 || result.size(0) != x.size(0)) {
            fail("batch_jacobian", "the input and the result must have the same number of rows, but their shapes are ",
                 x.shape(), " and ", result.shape());
        }
        return Tensors{result};
    };
    return detail::compute_jacobians(call_checked, {x}, 1)[0][0];
}

Tensor hessian(const std::function<Tensor()>& f, const std::vector<Variable>& variables) {
    if (variables.empty()) fail("hessian", "there are no Variables");
    Recording outer;
    Tape inner;
    const Tensor value = f();
    detail::check_scalar("hessian", value);
    const Tensor gradient = flatten_gradients(inner.gradient({.allow_unused = true}, value, variables), variables);
    outer.close();
    std::vector<JacobianSource> sources;
    sources.reserve(variables.size());
    for (const Variable& variable : variables)
        sources.push_back({variable.get_source_id(), variable.shape(), variable.dtype()});
    Tensors blocks = compute_jacobian_blocks(outer, gradient, sources, 0);
    for (std::size_t i = 0; i < blocks.size(); ++i)
        blocks[i] = reshape(blocks[i], {gradient.numel(), variables[i].numel()});
    return cat(blocks, 1);
}

}  // namespace xg
