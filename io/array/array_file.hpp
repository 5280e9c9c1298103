// Reading of npy and IDX files, which both consist of a header followed by contiguous elements.
#pragma once

#include <xgrad/autodiff/ir/tensor.hpp>
#include <xgrad/io/array/array_element.hpp>
#include <xgrad/io/file/input_file.hpp>

#include <optional>

namespace xg::detail {

struct ArrayHeader {
    std::size_t data_bytes() const { return static_cast<std::size_t>(shape.numel()) * element.size; }

    StoredElement element;
    Shape shape;
    bool fortran_order = false;   ///< whether the first axis varies fastest
    std::size_t data_offset = 0;  ///< the header's size in bytes
    int metadata_version = 0;     ///< of the `ColumnMetadata` after the elements, or 0 if there is none
};

/// Each expects `file` at offset 0, and leaves it at the first element.
ArrayHeader read_npy_header(InputFile& file);
ArrayHeader read_idx_header(InputFile& file);

/// Converts a header's `sizes` to a shape. Throws if the rank or the element count exceeds a tensor's limits.
Shape make_checked_shape(const InputFile& file, const std::vector<Index>& sizes);

/// Throws if the file's size, where it is known, disagrees with `header`.
void check_file_size(const InputFile& file, const ArrayHeader& header);
/// The intermediate dtype to convert stored elements to, before the final cast to `requested_dtype`.
DType select_read_dtype(StoredElement element, DType requested_dtype);
/// Throws if an element overflowed in the conversion to i64.
template <Element T>
void check_i64_overflow(const InputFile& file, StoredElement element, std::span<T> converted) {
    if constexpr (std::same_as<T, Index>) {
        if (const auto overflow = find_i64_overflow(element, converted))
            file.fail("the value ", *overflow, " overflows i64; read the file as f64");
    }
}

/// Reads a file's elements sequentially. The constructor checks the file's size.
class ArrayElementReader {
public:
    ArrayElementReader(InputFile& file, const ArrayHeader& header);

    /// Fills `out` with the next elements.
    template <Element T>
    void read(std::span<T> out);
    /// Throws if unexpected bytes follow the elements.
    void check_end();

private:
    void read_bytes(void* out, std::size_t count);

    InputFile& file_;
    ArrayHeader header_;
    std::size_t bytes_read_ = 0;
    std::vector<unsigned char> chunk_buffer_;
};

/// Reads all elements. `dtype` defaults to `header.element.dtype()`.
Tensor read_array(InputFile& file, const ArrayHeader& header, std::optional<DType> dtype);

}  // namespace xg::detail
