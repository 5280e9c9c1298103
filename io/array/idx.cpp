// An IDX file is two zero bytes, an element type, a rank, a 32-bit size per axis and the elements, all big-endian.
#include <xgrad/io/array/array_file.hpp>
#include <xgrad/io/array/idx.hpp>

namespace xg {
namespace {

using detail::StoredElement;

StoredElement decode_idx_element_type(const detail::InputFile& file, int type) {
    if (type == 0x08) return {StoredElement::unsigned_integer, 1, true};
    if (type == 0x09) return {StoredElement::signed_integer, 1, true};
    if (type == 0x0B) return {StoredElement::signed_integer, 2, true};
    if (type == 0x0C) return {StoredElement::signed_integer, 4, true};
    if (type == 0x0D) return {StoredElement::ieee_float, 4, true};
    if (type == 0x0E) return {StoredElement::ieee_float, 8, true};
    file.fail("not an IDX file: unknown element type ", type);
}

}  // namespace

detail::ArrayHeader detail::read_idx_header(InputFile& file) {
    const auto magic = file.read(4, "its header");
    if (magic[0] != 0 || magic[1] != 0) file.fail("not an IDX file: the first two bytes are not zero");
    const StoredElement element = decode_idx_element_type(file, magic[2]);
    std::vector<Index> sizes(magic[3]);
    const auto stored_sizes = file.read(4 * sizes.size(), "the sizes in its header");
    convert_elements({StoredElement::unsigned_integer, 4, true}, stored_sizes.data(), std::span(sizes));
    return {.element = element,
            .shape = make_checked_shape(file, sizes),
            .data_offset = magic.size() + stored_sizes.size()};
}

Tensor io::read_idx(const std::filesystem::path& path, std::optional<DType> dtype) {
    detail::InputFile file("read_idx", path);
    return detail::read_array(file, detail::read_idx_header(file), dtype);
}

}  // namespace xg
