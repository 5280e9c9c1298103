#include <xgrad/autodiff/cuda/cublas_matmul.hpp>
#include <xgrad/autodiff/cuda/job.hpp>
#include <xgrad/autodiff/cuda/kernel_registry.hpp>
#include <xgrad/autodiff/ir/strided_iteration.hpp>

namespace xg::detail::cuda {
namespace {

MatmulGeometry::Matrix describe_matrix(const Layout& layout, bool is_k_last, const Shape& batch_shape) {
    const int rank = layout.shape.size();
    const int outer_axis = rank - (is_k_last ? 2 : 1);
    const int k_axis = rank - (is_k_last ? 1 : 2);
    const Strides strides = layout.broadcast_strides(batch_shape.concat(layout.shape.part(rank - 2, rank)));
    return {layout.shape[outer_axis], layout.strides[outer_axis], layout.strides[k_axis],
            strides.part(0, batch_shape.size())};
}

}  // namespace

std::optional<FusionConstraints> FusionConstraints::from_step(const Step& step) {
    const PrimitiveKind kind = step.get_kind();
    if (kind == PrimitiveKind::reduce) {
        const auto [length, inner_size, run_length] = step.params.as<ReducePassParams>();
        return FusionConstraints{step.get_layout(0).element_count, Segmentation{length, inner_size, run_length}};
    }
    if (kind == PrimitiveKind::standalone && !is_computed_per_element(step)) return std::nullopt;
    if (CublasMatmul::from_step(step)) return std::nullopt;
    return FusionConstraints{.element_count = step.get_output_layout().element_count,
                             .has_matmul = kind == PrimitiveKind::matmul};
}

std::optional<FusionConstraints> FusionConstraints::merge(const FusionConstraints& other) const {
    constexpr int max_step_count = 128;
    const FusionConstraints result{element_count, segmentation ? segmentation : other.segmentation,
                                   has_matmul || other.has_matmul, step_count + other.step_count};
    if (result.step_count > max_step_count || (has_matmul && other.has_matmul) ||
        (result.has_matmul && result.segmentation))
        return std::nullopt;
    if (other.element_count == element_count) {
        const bool has_same_segments = !other.segmentation || other.segmentation == result.segmentation;
        return has_same_segments ? std::optional(result) : std::nullopt;
    }
    const bool is_per_segment = segmentation && segmentation->segment_length == segmentation->length &&
                                other.element_count * segmentation->length == element_count;
    return is_per_segment && !other.segmentation && !other.has_matmul ? std::optional(result) : std::nullopt;
}

std::vector<Job> make_unfused_jobs(const Step& step) {
    if (!step.is<primitives::Cat>()) return {{{step}, FusionConstraints::from_step(step)}};
    std::vector<Job> copies;
    const Layout& output = step.get_output_layout();
    const int axis = step.params.as<AxisParams>().axis;
    Operand destination = step.operands.back();
    for (const Operand& input : step.get_inputs()) {
        destination.layout = Layout(input.layout.shape, output.strides, output.dtype);
        destination.layout.device = Device::cuda;
        if (input.layout.element_count > 0)
            copies.append_range(make_unfused_jobs({op_id<primitives::Copy>, {}, {input, destination}, 1}));
        destination.offset += input.layout.shape[axis] * output.strides[axis] * get_dtype_size(output.dtype);
    }
    return copies;
}

std::optional<Layout> get_scratch_layout(const Step& step) {
    if (!step.is<primitives::Solve, primitives::Logdet>()) return std::nullopt;
    return step.get_layout(0);
}

Index compute_offset_range(const Layout& layout) {
    Index range = 0;
    for (int axis = 0; axis < layout.shape.size(); ++axis)
        range += (layout.shape[axis] - 1) * std::abs(layout.strides[axis]);
    return range;
}

std::pair<Shape, Strides> coalesce_strides(const Shape& shape, const Strides& strides) {
    const CoalescedAxes coalesced = coalesce_axes(shape, {&strides, 1});
    Strides coalesced_strides;
    for (const Index axis : coalesced.axes) coalesced_strides.push_back(strides[axis]);
    return {coalesced.sizes, coalesced_strides};
}

MatmulGeometry MatmulGeometry::from_step(const Step& step) {
    const auto params = step.params.as<MatmulParams>();
    const Shape& output_shape = step.get_output_layout().shape;
    const Shape batch_shape = output_shape.part(0, output_shape.size() - 2);
    return {batch_shape, step.get_layout(0).shape[params.transpose_a ? -2 : -1],
            describe_matrix(step.get_layout(0), !params.transpose_a, batch_shape),
            describe_matrix(step.get_layout(1), params.transpose_b, batch_shape)};
}

}  // namespace xg::detail::cuda
