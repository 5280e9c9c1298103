#pragma once

#include <xgrad/autodiff/ir/tensor.hpp>

#include <filesystem>
#include <optional>
#include <span>

namespace xg::io {

/// A memory-mapped npy file, in which only the rows that are read become resident. Copies share the mapping, and
/// concurrent reads are safe. The file must not be truncated or modified in place while it is mapped.
class MappedArray {
public:
    /// `path` must be a regular, uncompressed file in row-major order. `dtype` is as for `read_npy`.
    explicit MappedArray(const std::filesystem::path& path, std::optional<DType> dtype = std::nullopt);

    const Shape& shape() const;
    DType dtype() const { return dtype_; }
    /// The size of one stored row, in bytes.
    Index row_bytes() const;

    /// Copies the rows with these indices into a new tensor.
    Tensor read(std::span<const Index> rows) const;
    /// Starts an asynchronous read of `count` rows from row `first`.
    void prefetch(Index first, Index count) const;
    /// Drops the resident pages of the mapping. They may remain in the page cache.
    void release() const;

private:
    struct Mapping;

    std::shared_ptr<const Mapping> mapping_;
    DType dtype_;
};

}  // namespace xg::io
