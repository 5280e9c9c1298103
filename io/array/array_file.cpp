#include <xgrad/autodiff/ops/host.hpp>
#include <xgrad/autodiff/ops/shape.hpp>
#include <xgrad/io/array/array_file.hpp>

#include <cstdlib>

namespace xg::detail {
namespace {

/// Elements per conversion chunk, chosen to fit in cache.
constexpr std::size_t conversion_chunk_size = 1 << 16;

template <Element T>
Tensor read_preallocated(ArrayElementReader& elements, const Shape& shape) {
    return generate<T>(shape, [&](std::span<T> out) { elements.read(out); });
}

/// For gzip streams and pipes, whose size cannot validate the header. The buffer grows as elements arrive; `realloc`
/// remaps large blocks without copying.
template <Element T>
Tensor read_growing(ArrayElementReader& elements, const Shape& shape) {
    const auto element_count = static_cast<std::size_t>(shape.numel());
    const auto owner = std::make_shared<std::unique_ptr<T, void (*)(void*)>>(nullptr, std::free);
    for (std::size_t read_count = 0; read_count < element_count;) {
        const std::size_t capacity = std::min(element_count, 2 * read_count + conversion_chunk_size);
        T* const grown = static_cast<T*>(std::realloc(owner->get(), capacity * sizeof(T)));
        if (grown == nullptr) throw std::bad_alloc();
        std::ignore = owner->release();
        owner->reset(grown);
        elements.read(std::span(grown + read_count, capacity - read_count));
        read_count = capacity;
    }
    return adopt_buffer(shape, dtype_of<T>, owner->get(), owner);
}

[[noreturn]] void fail_trailing_data(const InputFile& file, const ArrayHeader& header) {
    file.fail("the file has more data than the shape ", header.shape, " in its header");
}

Tensor reverse_axes(const Tensor& array) {
    Shape axes;
    for (int axis = array.shape().size(); axis-- > 0;) axes.push_back(axis);
    return permute(array, axes);
}

}  // namespace

Shape make_checked_shape(const InputFile& file, const std::vector<Index>& sizes) {
    if (sizes.size() > max_rank)
        file.fail("the array has ", sizes.size(), " axes, and a tensor has at most ", max_rank);
    const Shape shape = sizes;
    double extent = 1;
    for (const Index size : shape) extent *= std::max(1.0, static_cast<double>(size));
    if (extent > 0x1p48) file.fail("the shape ", shape, " has more than 2^48 elements");
    return shape;
}

void check_file_size(const InputFile& file, const ArrayHeader& header) {
    const std::size_t expected_size = header.data_offset + header.data_bytes();
    if (expected_size > file.get_max_size()) {
        file.fail("truncated: the file is too small for the ", header.data_bytes(), " bytes of its elements");
    }
    if (file.is_seekable() && expected_size < file.get_max_size() && header.metadata_version == 0)
        fail_trailing_data(file, header);
}

DType select_read_dtype(StoredElement element, DType requested_dtype) {
    // Only the engine's cast defines the result for a float outside the integer range.
    return is_floating(element.dtype()) && !is_floating(requested_dtype) ? element.dtype() : requested_dtype;
}

ArrayElementReader::ArrayElementReader(InputFile& file, const ArrayHeader& header) : file_(file), header_(header) {
    check_file_size(file, header);
}

template <Element T>
void ArrayElementReader::read(std::span<T> out) {
    const StoredElement element = header_.element;
    if (element.has_same_representation(dtype_of<T>)) return read_bytes(out.data(), out.size_bytes());
    for (std::size_t first = 0; first < out.size(); first += conversion_chunk_size) {
        const std::span<T> chunk = out.subspan(first, std::min(conversion_chunk_size, out.size() - first));
        chunk_buffer_.resize(chunk.size() * element.size);
        read_bytes(chunk_buffer_.data(), chunk_buffer_.size());
        convert_elements(element, chunk_buffer_.data(), chunk);
        check_i64_overflow(file_, element, chunk);
    }
}

template void ArrayElementReader::read(std::span<double>);

void ArrayElementReader::check_end() {
    if (header_.metadata_version == 0 && !file_.is_at_end()) fail_trailing_data(file_, header_);
}

void ArrayElementReader::read_bytes(void* out, std::size_t count) {
    const std::size_t read_count = count == 0 ? 0 : file_.read_some(out, count);
    bytes_read_ += read_count;
    if (read_count == count) return;
    file_.fail("truncated: the file ends after ", bytes_read_, " of the ", header_.data_bytes(),
               " bytes of its elements");
}

Tensor read_array(InputFile& file, const ArrayHeader& header, std::optional<DType> dtype) {
    ArrayElementReader elements(file, header);
    Shape stored_shape = header.shape;
    if (header.fortran_order) std::ranges::reverse(stored_shape);

    const DType requested_dtype = dtype.value_or(header.element.dtype());
    const Tensor stored = visit_element_type(select_read_dtype(header.element, requested_dtype), [&]<class T>(T) {
        if (!file.is_seekable() && stored_shape.numel() > 0) return read_growing<T>(elements, stored_shape);
        return read_preallocated<T>(elements, stored_shape);
    });
    elements.check_end();
    return (header.fortran_order ? reverse_axes(stored) : stored).to(requested_dtype);
}

}  // namespace xg::detail
