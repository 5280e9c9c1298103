#include <xgrad/autodiff/cuda/kernel_registry.hpp>
#include <xgrad/autodiff/cuda/standalone.hpp>

#include <bit>
#include <format>

namespace xg::detail::cuda {
namespace {

using namespace primitives;

/// `shape` as (outer, length, inner), where `length` is the size of `axis`.
Shape collapse_around_axis(const Shape& shape, int axis) {
    return {shape.numel(0, axis), shape[axis], shape.numel(axis + 1, shape.size())};
}

std::string emit_scatter_object(const Step& step, ArgumentList& arguments) {
    const int axis = step.params.as<AxisParams>().axis;
    const Layout& output = step.get_output_layout();
    const Layout& indices = step.get_layout(1);
    return std::format("Scatter<{}, I, {}>{{{}, {}, {{{}}}, {{{}}}, {{{}}}, {{{}}}}}", get_type_name(output.dtype),
                       indices.shape.size(), arguments.emit_pointers(step.get_inputs()), axis,
                       arguments.emit_sizes(output.shape.with(axis, 1)), arguments.emit_sizes(indices.shape),
                       arguments.emit_sizes(indices.strides), arguments.emit_sizes(step.get_layout(0).strides));
}

/// A call `function_name<type_name, chunk count>(block, operands, outer, length, inner` + `extra_arguments)`.
CodeFragment emit_scan_block(const Step& step, int axis, std::string_view function_name, std::string_view type_name,
                             std::string_view extra_arguments, ArgumentList& arguments) {
    const Shape shape = collapse_around_axis(step.get_layout(0).shape, axis);
    const Index chunk_count = shape[1] < 64 ? 1 : shape[1] < 4096 ? 16 : block_size;
    return {std::format("{}<{}, {}>(block, {}, {}{});", function_name, type_name, chunk_count,
                        arguments.emit_pointers(step.operands), arguments.emit_sizes(shape), extra_arguments),
            divide_up(shape[0] * shape[2] * chunk_count, block_size)};
}

}  // namespace

std::string emit_iota_element(const Step& /*step*/, std::string_view index, ArgumentList& /*arguments*/) {
    return std::string(index);
}

std::string emit_random_element(const Step& step, std::string_view index, ArgumentList& arguments) {
    // Indexed by `Distribution`.
    constexpr std::array function_names{"draw_uniform", "draw_normal", "draw_bernoulli", "draw_integer"};
    const bool has_index_offset = step.get_layout(0).element_count > 2;
    const std::string index_offset =
        has_index_offset ? std::format(" + {}[2]", arguments.emit_pointer(step.operands[0])) : "";
    return std::format(
        "{}<{}>({}, {}{})", function_names.at(std::to_underlying(step.params.as<RandomParams>().distribution)),
        get_type_name(step.get_output_layout().dtype), arguments.emit_pointers(step.get_inputs()), index, index_offset);
}

std::string emit_gather_element(const Step& step, std::string_view index, ArgumentList& arguments) {
    const int axis = step.params.as<AxisParams>().axis;
    const Strides& strides = step.get_layout(0).strides;
    const Shape& shape = step.get_output_layout().shape;
    return std::format("{}[{}({}) + I({}) * {}]", arguments.emit_pointer(step.operands[0]),
                       arguments.emit_offset_calculator(shape, strides.with(axis, 0)), index,
                       arguments.emit_element(step.operands[1], shape, index), arguments.emit_size(strides[axis]));
}

std::string emit_slice_backward_element(const Step& step, std::string_view index, ArgumentList& arguments) {
    const auto params = step.params.as<SliceParams>();
    const auto axis = static_cast<int>(params.axis);
    const Layout& input = step.get_layout(0);
    const std::string length_and_inner =
        arguments.emit_sizes(collapse_around_axis(step.get_output_layout().shape, axis).without_axis(0));
    return std::format("slice_backward({}, {}, {}, {}, {}, {})", index, arguments.emit_pointer(step.operands[0]),
                       arguments.emit_offset_calculator(input.shape, input.strides), length_and_inner,
                       arguments.emit_sizes({input.shape[axis], params.step}),
                       arguments.emit_pointer(step.operands[1]));
}

std::string emit_scatter_add_element(const Step& step, std::string_view index, ArgumentList& arguments) {
    const Shape shape = collapse_around_axis(step.get_output_layout().shape, step.params.as<AxisParams>().axis);
    const std::string length_and_inner = arguments.emit_sizes(shape.without_axis(0));
    return std::format("{}.compute_element({}, {})", emit_scatter_object(step, arguments), index, length_and_inner);
}

std::string emit_window_element(const Step& step, std::string_view index, ArgumentList& arguments) {
    const auto params = step.params.as<ConvParams>();
    const Layout& result = step.get_output_layout();
    // The shapes of the forward op's input and output.
    Shape input_shape = step.get_layout(0).shape;
    Shape output_shape = step.is<ConvBackwardWeight, MaxPoolBackward>() ? step.get_layout(1).shape : result.shape;
    if (step.is<ConvBackwardInput, SumPoolBackward>()) std::swap(input_shape, output_shape);
    const auto emit_window_axis = [&](const WindowParams& window, int axis) {
        return arguments.emit_sizes(
            {window.size, window.stride, window.dilation, window.padding, input_shape[axis], output_shape[axis]});
    };
    const Index group_count = params.group_count;
    return std::format(
        "Windows<{}, I>{{{{{}}}, {{{}}}, {}}}.{}({}, {}{})", get_type_name(result.dtype),
        emit_window_axis(params.height, 2), emit_window_axis(params.width, 3),
        arguments.emit_sizes({group_count, input_shape[1] / group_count, output_shape[1] / group_count}),
        get_kernel_info(step.op).function_name, index, arguments.emit_pointers(step.get_inputs()),
        step.is<ConvBackwardWeight>() ? ", " + arguments.emit_sizes({input_shape[0], result.shape[0]}) : "");
}

CodeFragment emit_scatter_add_block(const Step& step, ArgumentList& arguments) {
    constexpr Index target_thread_count = 1 << 16;
    const Shape shape = collapse_around_axis(step.get_output_layout().shape, step.params.as<AxisParams>().axis);
    const Index sequence_count = shape[0] * shape[2];
    const auto threads_per_sequence = static_cast<Index>(
        std::bit_floor(static_cast<std::size_t>(std::clamp<Index>(target_thread_count / sequence_count, 1, shape[1]))));
    return {std::format("{}.run(block, {}, {}, {});", emit_scatter_object(step, arguments),
                        arguments.emit_pointer(step.operands[2]), arguments.emit_sizes(shape),
                        arguments.emit_size(threads_per_sequence)),
            divide_up(sequence_count * threads_per_sequence, block_size)};
}

CodeFragment emit_cumsum_block(const Step& step, ArgumentList& arguments) {
    const auto params = step.params.as<CumsumParams>();
    return emit_scan_block(step, params.axis, "cumsum",
                           is_floating(step.get_output_layout().dtype) ? "double" : "UInt64",
                           params.reverse ? ", true" : ", false", arguments);
}

CodeFragment emit_arg_extreme_block(const Step& step, ArgumentList& arguments) {
    const auto params = step.params.as<ArgExtremeParams>();
    return emit_scan_block(step, params.axis, "arg_extreme",
                           get_struct_name(params.is_argmax ? op_id<Amax> : op_id<Amin>), "", arguments);
}

CodeFragment emit_linalg_block(const Step& step, ArgumentList& arguments) {
    const Shape& shape = step.get_layout(0).shape;
    std::string parameter_list = arguments.emit_size(shape.back());
    if (step.input_count == 2) parameter_list += ", " + arguments.emit_size(step.get_output_layout().shape.back());
    if (step.is<SolveTriangular>()) {
        const auto params = step.params.as<SolveTriangularParams>();
        parameter_list += std::format(", {}, {}", params.upper, params.unitriangular);
    }
    return {std::format("{}(block, {}, {});", get_kernel_info(step.op).function_name,
                        arguments.emit_pointers(step.operands), parameter_list),
            shape.numel(0, shape.size() - 2)};
}

}  // namespace xg::detail::cuda
