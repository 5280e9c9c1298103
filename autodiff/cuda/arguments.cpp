#include <xgrad/autodiff/cuda/arguments.hpp>
#include <xgrad/autodiff/cuda/embedded.hpp>

#include <format>

namespace xg::detail::cuda {

std::string ArgumentList::emit_argument(const ArgumentSource& source) {
    sources_.push_back(source);
    return std::format("arguments.values[{}]", sources_.size() - 1);
}

std::string ArgumentList::emit_size(Index size) {
    const bool is_literal = size_mode_ == SizeMode::literal || size == 0 || size == 1;
    return std::format("I({})",
                       is_literal ? std::to_string(size) : emit_argument({ArgumentSource::Kind::constant, size}));
}

std::string ArgumentList::emit_sizes(const Shape& sizes) {
    std::string source;
    for (const Index size : sizes) source += (source.empty() ? "" : ", ") + emit_size(size);
    return source;
}

std::string ArgumentList::emit_pointer(const Operand& operand) {
    const Layout& layout = operand.layout;
    if (layout.device == Device::cuda) {
        return std::format("as_global_pointer<{}>({})", get_type_name(layout.dtype),
                           emit_argument({ArgumentSource::Kind::address, operand.offset, operand.address_slot}));
    }
    const std::size_t first_argument = sources_.size();
    const Index size = is_broadcast_scalar(layout) ? get_dtype_size(layout.dtype) : layout.bytes();
    for (Index offset = 0; offset < size; offset += 8) {
        sources_.push_back({ArgumentSource::Kind::host_data, offset, operand.address_slot,
                            static_cast<int>(std::min<Index>(size - offset, 8))});
    }
    return std::format("as_inline_array<{}>(arguments.values[{}])", get_type_name(layout.dtype), first_argument);
}

std::string ArgumentList::emit_pointers(std::span<const Operand> operands) {
    std::string source;
    for (const Operand& operand : operands) source += (source.empty() ? "" : ", ") + emit_pointer(operand);
    return source;
}

std::string ArgumentList::emit_offset_calculator(const Shape& shape, const Strides& strides) {
    if (shape.numel() <= 1) return "OffsetCalculator<I, 1>{}";
    const auto [sizes, coalesced_strides] = coalesce_strides(shape, strides);
    // The first size is never read, so it is passed as a literal 0 rather than as an argument.
    const std::string size_list = emit_sizes(sizes.with(0, 0));
    return std::format("OffsetCalculator<I, {}>{{{{{}}}, {{{}}}}}", sizes.size(), size_list,
                       emit_sizes(coalesced_strides));
}

std::string ArgumentList::emit_element(const Operand& operand, const Shape& shape, std::string_view index) {
    const Layout& layout = operand.layout;
    const std::string pointer = emit_pointer(operand);
    if (is_broadcast_scalar(layout)) return pointer + "[0]";
    if (layout.contiguous && layout.element_count == shape.numel()) return std::format("{}[{}]", pointer, index);
    return std::format("{}[{}({})]", pointer, emit_offset_calculator(shape, layout.broadcast_strides(shape)), index);
}

std::string_view get_type_name(DType dtype) {
    constexpr std::array names{"bool", "Index", "float", "double"};
    return names.at(std::to_underlying(dtype));
}

std::string_view get_struct_name(Op op) { return primitive_struct_names[std::to_underlying(op)]; }

}  // namespace xg::detail::cuda
