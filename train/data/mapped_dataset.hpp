// Datasets in memory-mapped files, and block shuffling that avoids a disk seek per row.
#pragma once

#include <xgrad/train/data/data.hpp>

#include <functional>
#include <future>
#include <mutex>

namespace xg::detail {

/// Files with one example per row.
struct MappedFiles {
    std::vector<io::MappedArray> arrays;
    /// Reads the examples at the given file rows.
    std::function<train::Batch(std::span<const Index>)> read;
    /// The size of the shuffle window, in bytes of the files.
    Index shuffle_bytes;
};

/// A subset of the files' rows, indexed from 0 to `size()`.
class MappedDataset {
public:
    /// A contiguous range of rows.
    struct RowRange {
        Index first;
        Index count;
    };

    MappedDataset(std::shared_ptr<const MappedFiles> files, std::span<const RowRange> ranges);

    const MappedFiles& files() const { return *files_; }
    Index size() const { return first_indices_.back(); }
    train::Batch read(std::span<const Index> indices) const;
    /// Returns the rows in the given ranges of dataset indices.
    MappedDataset make_subset(std::span<const RowRange> index_ranges) const;
    void prefetch(RowRange index_range) const;

    /// A block is the unit of contiguous disk reads. A window is the set of blocks that is in memory at once.
    Index get_block_row_count() const;
    Index get_window_row_count() const;

private:
    std::size_t find_range(Index index) const;
    void append_file_ranges(RowRange index_range, std::vector<RowRange>& ranges) const;

    std::shared_ptr<const MappedFiles> files_;
    std::vector<Index> first_file_rows_;
    std::vector<Index> first_indices_{0};  // each range's first dataset index, followed by the size
};

/// Randomly partitions contiguous blocks into subsets of `sizes` rows. The blocks are small enough for each subset to
/// get many.
std::vector<train::Dataset> split_by_blocks(const MappedDataset& rows, std::span<const Index> sizes,
                                            const Generator& generator);

/// Reads one epoch of a mapped dataset. Shuffling permutes the blocks, and then the rows within each window. The next
/// window is prefetched while the current one is read.
class BlockShuffleReader {
public:
    /// A null `generator` disables shuffling.
    BlockShuffleReader(MappedDataset rows, const Generator* generator);

    /// Reads `count` rows from offset `start` of the epoch's order. It is fastest with increasing offsets.
    train::Batch read(Index start, Index count);

private:
    void load_window(Index window);
    void prefetch_window(Index window) const;
    /// Maps an offset in the block-permuted order, before shuffling within windows, to a dataset index.
    Index to_dataset_index(Index offset) const;

    MappedDataset dataset_;
    Index block_row_count_ = dataset_.get_block_row_count();
    Index window_row_count_ = dataset_.get_window_row_count();
    std::vector<Index> block_order_;  // the permutation of the complete blocks; empty for the identity
    Tensor generator_state_;          // undefined without shuffling

    std::mutex mutex_;
    Index window_ = -1;
    std::vector<Index> row_order_;        // the permutation within the current window
    std::future<void> pending_prefetch_;  // declared last, so that destruction waits for it first
};

}  // namespace xg::detail
