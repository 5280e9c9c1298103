#include <xgrad/autodiff/ops/host.hpp>
#include <xgrad/io/array/array_file.hpp>
#include <xgrad/io/array/mapped_array.hpp>

#include <sys/mman.h>
#include <unistd.h>

namespace xg::io {

struct MappedArray::Mapping {
    explicit Mapping(const std::filesystem::path& path)
        : file("MappedArray", path), header(detail::read_npy_header(file)) {
        if (!file.is_seekable()) file.fail("a gzipped file or a pipe cannot be memory-mapped");
        if (header.fortran_order)
            file.fail("the array is in Fortran order; save it with numpy.ascontiguousarray, or convert the file");
        if (header.shape.empty()) file.fail("the array is a scalar, and has no rows");
        detail::check_file_size(file, header);
        start = file.map(size());
    }
    Mapping(const Mapping&) = delete;
    Mapping& operator=(const Mapping&) = delete;
    ~Mapping() { munmap(start, size()); }

    std::size_t size() const { return header.data_offset + header.data_bytes(); }

    detail::InputFile file;
    detail::ArrayHeader header;
    unsigned char* start = nullptr;
};

MappedArray::MappedArray(const std::filesystem::path& path, std::optional<DType> dtype)
    : mapping_(std::make_shared<Mapping>(path)), dtype_(dtype.value_or(mapping_->header.element.dtype())) {}

const Shape& MappedArray::shape() const { return mapping_->header.shape; }

Index MappedArray::row_bytes() const {
    return shape().without_axis(0).numel() * static_cast<Index>(mapping_->header.element.size);
}

Tensor MappedArray::read(std::span<const Index> rows) const {
    const auto& [file, header, start] = *mapping_;
    const auto column_count = static_cast<std::size_t>(shape().without_axis(0).numel());
    const Index row_stride = row_bytes();
    const auto read_rows = [&]<class T>(T) {
        return generate<T>(shape().with(0, std::ssize(rows)), [&](std::span<T> out) {
            for (std::size_t i = 0; i < rows.size(); ++i) {
                if (rows[i] < 0 || rows[i] >= shape()[0])
                    file.fail("there is no row ", rows[i], " among ", shape()[0], " rows");
                detail::convert_elements(header.element, start + header.data_offset + rows[i] * row_stride,
                                         out.subspan(i * column_count, column_count));
            }
            detail::check_i64_overflow(file, header.element, out);
        });
    };
    return visit_element_type(detail::select_read_dtype(header.element, dtype_), read_rows).to(dtype_);
}

void MappedArray::prefetch(Index first, Index count) const {
    // Linux limits the readahead of one `madvise` call.
    constexpr Index max_readahead_bytes = 128 << 10;
    const Index begin = static_cast<Index>(mapping_->header.data_offset) + first * row_bytes();
    const Index end = std::min(begin + count * row_bytes(), static_cast<Index>(mapping_->size()));
    for (Index offset = begin - begin % getpagesize(); offset < end; offset += max_readahead_bytes)
        madvise(mapping_->start + offset, static_cast<std::size_t>(std::min(max_readahead_bytes, end - offset)),
                MADV_WILLNEED);
}

void MappedArray::release() const { madvise(mapping_->start, mapping_->size(), MADV_DONTNEED); }

}  // namespace xg::io
