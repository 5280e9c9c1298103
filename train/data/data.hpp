// Datasets in memory or in memory-mapped files, and their splitting and batching.
#pragma once

#include <xgrad/autodiff/ops/random.hpp>
#include <xgrad/io/array/mapped_array.hpp>

#include <span>

namespace xg::detail {
class BlockShuffleReader;
class MappedDataset;
}  // namespace xg::detail

namespace xg::train {

/// One tensor per tensor of a Dataset, all with the same rows.
using Batch = std::vector<Tensor>;

/// Tensors or mapped files that hold one example per row, such as `{inputs, labels}`. Copies share their storage.
class Dataset {
public:
    /// An empty dataset.
    Dataset() = default;
    Dataset(std::vector<Tensor> tensors);
    Dataset(std::initializer_list<Tensor> tensors) : Dataset(std::vector<Tensor>(tensors)) {}
    Dataset(const Tensor& tensor) : Dataset(std::vector<Tensor>(1, tensor)) {}
    /// Reads rows from the files on demand. Shuffling permutes blocks, and then the rows within a buffer of
    /// `shuffle_bytes`.
    Dataset(const std::vector<io::MappedArray>& arrays, Index shuffle_bytes = 64 << 20);
    Dataset(std::initializer_list<io::MappedArray> arrays) : Dataset(std::vector(arrays)) {}
    Dataset(const io::MappedArray& array) : Dataset(std::vector(1, array)) {}
    explicit Dataset(std::shared_ptr<const detail::MappedDataset> mapped) : mapped_(std::move(mapped)) {}

    /// The number of rows.
    Index size() const;
    std::size_t tensor_count() const;
    /// Null unless the rows are in files. In that case `tensors` and `operator[]` throw; use `select` or `Batches`.
    const detail::MappedDataset* get_mapped() const { return mapped_.get(); }
    const Batch& tensors() const&;
    Batch tensors() &&;
    const Tensor& operator[](std::size_t index) const;

    /// `length` rows from `start`, without a copy.
    Dataset narrow(Index start, Index length) const;
    /// The rows at the indices in the i64 vector `rows`.
    Dataset select(const Tensor& rows) const;
    /// Copies the dataset to `device`. Its rows must be in memory.
    Dataset to(Device device) const;
    /// The GPU if all its tensors are on the GPU, and otherwise the CPU.
    Device device() const;

private:
    std::vector<Tensor> tensors_;
    std::shared_ptr<const detail::MappedDataset> mapped_;
};

/// Partitions the rows at random. `lengths` are fractions that sum to 1, or counts that sum to the row count.
/// Memory-mapped rows stay in their files, and are partitioned in short contiguous blocks.
std::vector<Dataset> random_split(const Dataset& data, std::span<const double> lengths,
                                  const Generator& generator = default_generator());

/// The overload for a braced list: `auto [training, validation] = random_split(data, {0.9, 0.1})`.
template <std::size_t SubsetCount>
std::array<Dataset, SubsetCount> random_split(const Dataset& data, const double (&lengths)[SubsetCount],
                                              const Generator& generator = default_generator()) {
    std::array<Dataset, SubsetCount> subsets;
    std::size_t next = 0;
    for (Dataset& subset : random_split(data, std::span<const double>(lengths), generator))
        subsets[next++] = std::move(subset);
    return subsets;
}

/// Options of `Batches`.
struct BatchOptions {
    Index batch_size = 32;
    bool shuffle = true;
    /// Drops the last batch if it is incomplete.
    bool drop_last = false;
    /// Merges a last batch of one row into the previous batch, since batch norm cannot train on one row.
    bool join_single_row = false;
};

/// One epoch of batches, like PyTorch's `DataLoader`: `for (const Batch& batch : Batches(data, {.batch_size = 64}))`.
class Batches {
public:
    struct Iterator {
        Batch operator*() const { return (*batches)[index]; }
        void operator++() { ++index; }
        bool operator==(const Iterator&) const = default;

        const Batches* batches;
        Index index;
    };

    explicit Batches(Dataset data, const BatchOptions& options = {}, const Generator& generator = default_generator());

    /// The number of batches.
    Index size() const { return batch_count_; }
    Batch operator[](Index index) const { return get_rows(index, 0, get_row_count(index)); }
    Index get_row_count(Index index) const;
    /// Returns `count` rows of batch `index`, starting at its row `first`.
    Batch get_rows(Index index, Index first, Index count) const;
    Iterator begin() const { return {this, 0}; }
    Iterator end() const { return {this, batch_count_}; }

private:
    Dataset data_;
    Tensor order_;  ///< the row permutation; undefined without shuffling, or for memory-mapped rows
    std::shared_ptr<detail::BlockShuffleReader> reader_;
    Index batch_size_;
    Index row_count_;
    Index batch_count_ = 0;
};

}  // namespace xg::train

namespace xg::detail {

/// Copies `data` to `device` if that is a GPU and the copy takes at most half of its free memory. Otherwise returns
/// `data` unchanged.
train::Dataset copy_to_device_if_fits(const train::Dataset& data, Device device);

}  // namespace xg::detail
