#pragma once

#include <xgrad/autodiff/ir/tensor.hpp>

#include <filesystem>
#include <memory>
#include <span>
#include <vector>

namespace xg::detail {

/// A table of floats in one buffer, which grows and is rearranged in place. The column set may change between appends.
/// Columns are identified by their positions in the file, and every column list is sorted ascending.
class CellStore {
public:
    CellStore() = default;
    /// Backs the buffer with an anonymous temporary file in `directory`, of which only a few megabytes are resident.
    explicit CellStore(const std::filesystem::path& directory);

    Index row_count() const { return row_count_; }
    /// Returns uninitialized storage of shape (row_count, columns.size()), valid until the next call.
    std::span<float> append(Index row_count, const std::vector<Index>& columns);
    /// Rearranges all rows to have exactly `columns`, with NaN where a row lacked a column.
    void select_columns(const std::vector<Index>& columns);

    /// These three require all rows to have the same columns, as after `select_columns`.
    Index width() const { return std::ssize(runs_.front().columns); }
    float* row(Index row) const { return track_access(cells_.get() + row * width()); }
    Tensor to_tensor() &&;

private:
    /// Consecutive rows with the same columns.
    struct Run {
        Index size() const { return row_count * std::ssize(columns); }

        Index row_count;
        std::vector<Index> columns;
    };
    struct Deleter {
        void operator()(float* cells) const;

        std::size_t mapped_bytes;  ///< zero for a buffer from `malloc`
    };
    struct SpillFile;

    /// Records an access to the row at `cell`, so that a file-backed store can release pages.
    float* track_access(float* cell) const {
        if (spill_) release_pages_if_needed(cell);
        return cell;
    }
    void release_pages_if_needed(const float* cell) const;

    void set_capacity(Index capacity);
    void drop_other_columns(const std::vector<Index>& columns);
    void widen_to(const std::vector<Index>& columns);

    std::shared_ptr<SpillFile> spill_;
    std::unique_ptr<float, Deleter> cells_;
    std::vector<Run> runs_;
    Index row_count_ = 0;
    Index size_ = 0;
    Index capacity_ = 0;
};

}  // namespace xg::detail
