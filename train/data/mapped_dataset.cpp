#include <xgrad/autodiff/ops/host.hpp>
#include <xgrad/train/data/mapped_dataset.hpp>

namespace xg::detail {
namespace {

Index compute_row_bytes(const MappedFiles& files) {
    Index bytes = 0;
    for (const io::MappedArray& array : files.arrays) bytes += array.row_bytes();
    return std::max<Index>(bytes, 1);
}

std::vector<Index> make_permutation(Index count, const Generator& generator) {
    const DeviceScope cpu_scope(Device::cpu);
    return to_vector<Index>(randperm(count, generator));
}

}  // namespace

MappedDataset::MappedDataset(std::shared_ptr<const MappedFiles> files, std::span<const RowRange> ranges)
    : files_(std::move(files)) {
    for (const auto [first, count] : ranges) {
        if (count == 0) continue;
        first_file_rows_.push_back(first);
        first_indices_.push_back(size() + count);
    }
}

std::size_t MappedDataset::find_range(Index index) const {
    return static_cast<std::size_t>(std::ranges::upper_bound(first_indices_, index) - first_indices_.begin() - 1);
}

void MappedDataset::append_file_ranges(RowRange index_range, std::vector<RowRange>& ranges) const {
    for (Index index = index_range.first, end = index + index_range.count; index < end; index += ranges.back().count) {
        const std::size_t range_index = find_range(index);
        ranges.push_back({first_file_rows_[range_index] + index - first_indices_[range_index],
                          std::min(end, first_indices_[range_index + 1]) - index});
    }
}

train::Batch MappedDataset::read(std::span<const Index> indices) const {
    std::vector<Index> rows(indices.size());
    std::ranges::transform(indices, rows.begin(), [&](Index index) {
        const std::size_t range_index = find_range(index);
        return first_file_rows_[range_index] + index - first_indices_[range_index];
    });
    return files_->read(rows);
}

MappedDataset MappedDataset::make_subset(std::span<const RowRange> index_ranges) const {
    std::vector<RowRange> ranges;
    for (const RowRange& range : index_ranges) append_file_ranges(range, ranges);
    return {files_, ranges};
}

void MappedDataset::prefetch(RowRange index_range) const {
    std::vector<RowRange> ranges;
    append_file_ranges(index_range, ranges);
    for (const auto [first, count] : ranges) {
        for (const io::MappedArray& array : files_->arrays) array.prefetch(first, count);
    }
}

Index MappedDataset::get_window_row_count() const {
    constexpr Index max_rows = 1 << 20;
    const Index row_count = std::clamp<Index>(files_->shuffle_bytes / compute_row_bytes(*files_), 1, max_rows);
    return row_count - row_count % get_block_row_count();
}

Index MappedDataset::get_block_row_count() const {
    // A window must contain many blocks, since the rows of one block may be correlated.
    constexpr Index min_blocks = 128;
    constexpr Index max_rows = 2048;
    constexpr Index target_block_bytes = 128 << 10;
    return std::clamp<Index>(
        std::min(target_block_bytes, files_->shuffle_bytes / min_blocks) / compute_row_bytes(*files_), 1, max_rows);
}

std::vector<train::Dataset> split_by_blocks(const MappedDataset& rows, std::span<const Index> sizes,
                                            const Generator& generator) {
    constexpr Index min_blocks = 256;
    constexpr Index max_blocks = 1 << 20;
    const Index block_size = std::max(std::min(std::ranges::min(sizes) / min_blocks, rows.get_block_row_count()),
                                      1 + rows.size() / max_blocks);
    std::vector<MappedDataset::RowRange> blocks;
    for (const Index block : make_permutation((rows.size() + block_size - 1) / block_size, generator))
        blocks.push_back({block * block_size, std::min(block_size, rows.size() - block * block_size)});

    std::vector<train::Dataset> subsets;
    auto next = blocks.begin();
    for (Index remaining : sizes) {
        std::vector<MappedDataset::RowRange> ranges;
        for (; remaining > 0; remaining -= ranges.back().count) {
            ranges.push_back({next->first, std::min(remaining, next->count)});
            *next = {next->first + ranges.back().count, next->count - ranges.back().count};
            if (next->count == 0) ++next;
        }
        std::ranges::sort(ranges, {}, &MappedDataset::RowRange::first);
        subsets.emplace_back(std::make_shared<const MappedDataset>(rows.make_subset(ranges)));
    }
    return subsets;
}

BlockShuffleReader::BlockShuffleReader(MappedDataset rows, const Generator* generator) : dataset_(std::move(rows)) {
    if (generator == nullptr) return;
    generator_state_ = generator->next_draw();
    if (dataset_.size() <= window_row_count_) return;  // a single window gets the same order as in-memory data
    const Generator block_generator;
    block_generator.set_state(generator_state_);
    block_order_ = make_permutation(dataset_.size() / block_row_count_, block_generator);
}

Index BlockShuffleReader::to_dataset_index(Index offset) const {
    const auto block = static_cast<std::size_t>(offset / block_row_count_);
    return block < block_order_.size() ? block_order_[block] * block_row_count_ + offset % block_row_count_ : offset;
}

void BlockShuffleReader::prefetch_window(Index window) const {
    const Index end = std::min((window + 1) * window_row_count_, dataset_.size());
    for (Index offset = window * window_row_count_; offset < end; offset += block_row_count_)
        dataset_.prefetch({to_dataset_index(offset), std::min(block_row_count_, end - offset)});
}

void BlockShuffleReader::load_window(Index window) {
    const Index first = window * window_row_count_;
    const bool is_prefetched = pending_prefetch_.valid() && window == window_ + 1;
    if (pending_prefetch_.valid()) pending_prefetch_.get();
    if (!is_prefetched) prefetch_window(window);
    window_ = window;
    for (const io::MappedArray& array : dataset_.files().arrays) array.release();
    // Prefetches on another thread, since the system calls take about as long as copying the rows.
    if (first + window_row_count_ < dataset_.size())
        pending_prefetch_ = std::async(std::launch::async, [this, window] { prefetch_window(window + 1); });
    if (!generator_state_.defined()) return;
    // Each window has its own seed, so that reading can start at any offset.
    const Generator generator;
    const Elements<Index> state(generator_state_);
    generator.set_state(tensor(std::vector{state[0] ^ (block_order_.empty() ? 0 : (window + 1) << 32), state[1]}));
    row_order_ = make_permutation(std::min(window_row_count_, dataset_.size() - first), generator);
}

train::Batch BlockShuffleReader::read(Index start, Index count) {
    const std::lock_guard lock(mutex_);
    std::vector<Index> indices;
    indices.reserve(static_cast<std::size_t>(count));
    for (Index offset = start; offset < start + count; ++offset) {
        if (offset / window_row_count_ != window_) load_window(offset / window_row_count_);
        const Index first = window_ * window_row_count_;
        indices.push_back(row_order_.empty()
                              ? offset
                              : to_dataset_index(first + row_order_[static_cast<std::size_t>(offset - first)]));
    }
    return dataset_.read(indices);
}

}  // namespace xg::detail
