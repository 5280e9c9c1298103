#include <xgrad/autodiff/ops/host.hpp>
#include <xgrad/autodiff/ops/index.hpp>
#include <xgrad/autodiff/ops/shape.hpp>
#include <xgrad/autodiff/runtime/settings.hpp>
#include <xgrad/autodiff/support/error.hpp>
#include <xgrad/train/data/mapped_dataset.hpp>

#include <cmath>
#include <numeric>

namespace xg::train {

using detail::fail;

namespace {

/// Returns the row count of each subset. The remainder from rounding fractions down goes one row each to the first
/// subsets, as in PyTorch.
std::vector<Index> compute_split_sizes(std::span<const double> lengths, Index row_count) {
    const double total = std::accumulate(lengths.begin(), lengths.end(), 0.0);
    const bool are_fractions = std::abs(total - 1) < 1e-9;
    if (!are_fractions && total != static_cast<double>(row_count))
        fail("random_split", "lengths must sum to 1 or to the row count ", row_count, ", not ", total);

    std::vector<Index> sizes;
    for (const double length : lengths) {
        if (length <= 0 || (!are_fractions && length != std::floor(length)))
            fail("random_split", "each of lengths must be a positive fraction or integer, not ", length);
        sizes.push_back(static_cast<Index>(are_fractions ? length * static_cast<double>(row_count) : length));
    }
    const Index remainder = row_count - std::accumulate(sizes.begin(), sizes.end(), Index{0});
    for (Index i = 0; i < remainder; ++i) ++sizes.at(static_cast<std::size_t>(i) % sizes.size());
    for (const Index size : sizes) {
        if (size == 0) fail("random_split", row_count, " rows are too few: one of the parts would be empty");
    }
    return sizes;
}

void check_same_row_count(const Shape& first, const Shape& other) {
    if (first[0] != other[0]) fail("Dataset", "the row counts differ: ", first, " and ", other);
}

void check_in_memory(const Dataset& data) {
    if (data.get_mapped() != nullptr)
        fail("Dataset", "the rows are in memory-mapped files; read them with select or Batches");
}

}  // namespace

Dataset::Dataset(std::vector<Tensor> tensors) : tensors_(std::move(tensors)) {
    for (const Tensor& tensor : tensors_) {
        if (tensor.dim() == 0) fail("Dataset", "a tensor of rank 0 has no rows");
        check_same_row_count(tensors_.front().shape(), tensor.shape());
    }
}

Dataset::Dataset(const std::vector<io::MappedArray>& arrays, Index shuffle_bytes) {
    if (shuffle_bytes < 1) fail("Dataset", "shuffle_bytes must be positive, not ", shuffle_bytes);
    if (arrays.empty()) return;
    for (const io::MappedArray& array : arrays) check_same_row_count(arrays[0].shape(), array.shape());
    const auto read = [arrays](std::span<const Index> rows) {
        Batch batch;
        for (const io::MappedArray& array : arrays) batch.push_back(array.read(rows));
        return batch;
    };
    const detail::MappedDataset::RowRange all_rows{0, arrays[0].shape()[0]};
    mapped_ = std::make_shared<const detail::MappedDataset>(
        std::make_shared<const detail::MappedFiles>(arrays, read, shuffle_bytes), std::span(&all_rows, 1));
}

Index Dataset::size() const { return mapped_ ? mapped_->size() : tensors_.empty() ? 0 : tensors_.front().size(0); }

std::size_t Dataset::tensor_count() const { return mapped_ ? mapped_->files().arrays.size() : tensors_.size(); }

const Batch& Dataset::tensors() const& {
    check_in_memory(*this);
    return tensors_;
}

Batch Dataset::tensors() && {
    check_in_memory(*this);
    return std::move(tensors_);
}

const Tensor& Dataset::operator[](std::size_t index) const {
    if (index >= tensors().size())
        fail("Dataset", "index ", index, " is out of range for ", tensors_.size(), " tensors");
    return tensors_[index];
}

Dataset Dataset::narrow(Index start, Index length) const {
    if (mapped_) {
        const detail::MappedDataset::RowRange range{start < 0 ? start + size() : start, length};
        if (range.first < 0 || length < 0 || length > size() - range.first)
            fail("narrow", "start = ", start, " and length = ", length, " are out of range for ", size(), " rows");
        return Dataset(std::make_shared<const detail::MappedDataset>(mapped_->make_subset({&range, 1})));
    }
    Dataset subset = *this;
    for (Tensor& tensor : subset.tensors_) tensor = xg::narrow(tensor, 0, start, length);
    return subset;
}

Dataset Dataset::select(const Tensor& rows) const {
    if (mapped_) {
        check_indices("select", "row", rows, size());
        return mapped_->read(Elements<Index>(rows));
    }
    Dataset subset = *this;
    for (Tensor& tensor : subset.tensors_) tensor = index_select(tensor, 0, rows);
    return subset;
}

Dataset Dataset::to(Device device) const {
    Dataset transferred = tensors();
    for (Tensor& tensor : transferred.tensors_) tensor = tensor.to(device);
    return transferred;
}

Device Dataset::device() const {
    return tensors_.empty() ? cpu : std::ranges::min(tensors_, {}, &Tensor::device).device();
}

std::vector<Dataset> random_split(const Dataset& data, std::span<const double> lengths, const Generator& generator) {
    const std::vector<Index> sizes = compute_split_sizes(lengths, data.size());
    if (data.get_mapped() != nullptr) return split_by_blocks(*data.get_mapped(), sizes, generator);
    const DeviceScope device_scope(data.device());
    std::vector<Dataset> subsets;
    for (const Tensor& rows : split(randperm(data.size(), generator), sizes)) subsets.push_back(data.select(rows));
    return subsets;
}

Batches::Batches(Dataset data, const BatchOptions& options, const Generator& generator)
    : data_(std::move(data)), batch_size_(options.batch_size), row_count_(data_.size()) {
    if (batch_size_ < 1) fail("Batches", "batch_size must be positive, not ", batch_size_);
    const DeviceScope device_scope(data_.device());
    if (data_.get_mapped() != nullptr) {
        reader_ =
            std::make_shared<detail::BlockShuffleReader>(*data_.get_mapped(), options.shuffle ? &generator : nullptr);
    } else if (options.shuffle) {
        order_ = randperm(row_count_, generator);
    }
    if (options.drop_last) row_count_ -= row_count_ % batch_size_;
    batch_count_ = row_count_ / batch_size_;
    const Index remainder = row_count_ % batch_size_;
    const bool merges_last_row = options.join_single_row && remainder == 1 && batch_count_ > 0;
    if (remainder > 0 && !merges_last_row) ++batch_count_;
}

Index Batches::get_row_count(Index index) const {
    if (index < 0 || index >= batch_count_)
        fail("Batches", "index ", index, " is out of range for ", batch_count_, " batches");
    return index + 1 == batch_count_ ? row_count_ - index * batch_size_ : batch_size_;
}

Batch Batches::get_rows(Index index, Index first, Index count) const {
    if (first < 0 || count < 0 || count > get_row_count(index) - first)
        fail("Batches", "first = ", first, " and count = ", count, " are out of range for a batch of ",
             get_row_count(index), " rows");
    const Index start = index * batch_size_ + first;
    if (reader_) return reader_->read(start, count);
    return (order_.defined() ? data_.select(narrow(order_, 0, start, count)) : data_.narrow(start, count)).tensors();
}

}  // namespace xg::train

xg::train::Dataset xg::detail::copy_to_device_if_fits(const train::Dataset& data, Device device) {
    if (device == Device::cpu || data.get_mapped() != nullptr) return data;
    Index byte_count = 0;
    for (const Tensor& tensor : data.tensors())
        byte_count += tensor.device() == device ? 0 : tensor.numel() * get_dtype_size(tensor.dtype());
    return byte_count <= get_free_memory(device) / 2 ? data.to(device) : data;
}
