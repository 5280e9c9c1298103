#include <xgrad/autodiff/ops/host.hpp>
#include <xgrad/autodiff/support/error.hpp>
#include <xgrad/tabular/loading/cell_store.hpp>

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <limits>

namespace xg::detail {
namespace {

/// Returns the index in `all` of each element of `subset`.
std::vector<Index> find_slots(const std::vector<Index>& subset, const std::vector<Index>& all) {
    std::vector<Index> slots;
    for (const Index column : subset) slots.push_back(std::ranges::lower_bound(all, column) - all.begin());
    return slots;
}

}  // namespace

struct CellStore::SpillFile {
    explicit SpillFile(const std::filesystem::path& parent_directory) : directory(parent_directory) {
        std::string name = directory / ".xgrad-XXXXXX";
        descriptor = mkostemp(name.data(), O_CLOEXEC);
        if (descriptor < 0) fail_with_errno(errno);
        unlink(name.c_str());
    }
    SpillFile(const SpillFile&) = delete;
    SpillFile& operator=(const SpillFile&) = delete;
    ~SpillFile() { close(descriptor); }

    /// Allocates disk space first, because writing to a mapping on a full disk raises SIGBUS.
    float* map(std::size_t bytes) const {
        if (const int error = posix_fallocate(descriptor, 0, static_cast<off_t>(bytes))) fail_with_errno(error);
        void* const start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
        if (start == MAP_FAILED) fail_with_errno(errno);
        return static_cast<float*>(start);
    }

    [[noreturn]] void fail_with_errno(int error) const {
        fail("convert_table", "cannot write a temporary file in ", directory, ": ",
             std::generic_category().message(error));
    }

    std::filesystem::path directory;
    int descriptor = -1;
    const float* last_release_position = nullptr;
};

CellStore::CellStore(const std::filesystem::path& directory) : spill_(std::make_shared<SpillFile>(directory)) {}

void CellStore::Deleter::operator()(float* cells) const {
    if (mapped_bytes == 0) return std::free(cells);
    munmap(cells, mapped_bytes);
}

/// Passes are sequential, so the distance from the last release estimates the resident bytes.
void CellStore::release_pages_if_needed(const float* cell) const {
    constexpr std::uintptr_t max_resident_bytes = 4 << 20;
    const auto [low, high] = std::minmax(
        {reinterpret_cast<std::uintptr_t>(cell), reinterpret_cast<std::uintptr_t>(spill_->last_release_position)});
    if (high - low < max_resident_bytes) return;
    spill_->last_release_position = cell;
    madvise(cells_.get(), cells_.get_deleter().mapped_bytes, MADV_DONTNEED);
}

void CellStore::set_capacity(Index capacity) {
    const std::size_t bytes = static_cast<std::size_t>(std::max<Index>(capacity, 1)) * sizeof(float);
    if (spill_) {
        cells_ = {spill_->map(bytes), Deleter{bytes}};
        capacity_ = capacity;
        return;
    }
    // `realloc` remaps a large buffer without copying, and untouched pages use no memory.
    void* grown = std::realloc(cells_.get(), bytes);
    if (!grown) throw std::bad_alloc();
    std::ignore = cells_.release();
    cells_.reset(static_cast<float*>(grown));
    capacity_ = capacity;
}

std::span<float> CellStore::append(Index row_count, const std::vector<Index>& columns) {
    const Index added = row_count * std::ssize(columns);
    if (size_ + added > capacity_) set_capacity(size_ + size_ / 4 + added);
    if (runs_.empty() || runs_.back().columns != columns) runs_.push_back({0, columns});
    runs_.back().row_count += row_count;
    row_count_ += row_count;
    size_ += added;
    return {track_access(cells_.get() + size_ - added), static_cast<std::size_t>(added)};
}

void CellStore::select_columns(const std::vector<Index>& columns) {
    drop_other_columns(columns);
    set_capacity(row_count_ * std::ssize(columns));
    widen_to(columns);
    runs_ = {{row_count_, columns}};
}

/// Cells only move toward the front, so iterate forward.
void CellStore::drop_other_columns(const std::vector<Index>& columns) {
    float* source = cells_.get();
    float* destination = cells_.get();
    for (Run& run : runs_) {
        std::vector<Index> kept;
        std::ranges::set_intersection(run.columns, columns, std::back_inserter(kept));
        if (source == destination && kept == run.columns) {
            source = destination += run.size();
            continue;
        }
        const std::vector<Index> slots = find_slots(kept, run.columns);
        for (Index row = 0; row < run.row_count; ++row, source += run.columns.size()) {
            track_access(source);
            for (const Index slot : slots) *destination++ = source[slot];
        }
        run.columns = kept;
    }
    size_ = destination - cells_.get();
}

/// Cells only move toward the back, so iterate backward.
void CellStore::widen_to(const std::vector<Index>& columns) {
    const float* source = cells_.get() + size_;
    size_ = row_count_ * std::ssize(columns);
    float* destination = cells_.get() + size_;
    for (auto run = runs_.rbegin(); run != runs_.rend() && source != destination; ++run) {
        const std::vector<Index> slots = find_slots(run->columns, columns);
        std::vector<float> padded_row(columns.size(), std::numeric_limits<float>::quiet_NaN());
        for (Index row = 0; row < run->row_count; ++row) {
            source -= slots.size();
            destination -= padded_row.size();
            for (std::size_t i = 0; i < slots.size(); ++i) padded_row[static_cast<std::size_t>(slots[i])] = source[i];
            std::ranges::copy(padded_row, track_access(destination));
        }
    }
}

Tensor CellStore::to_tensor() && {
    set_capacity(size_);
    float* cells = cells_.get();
    return adopt_buffer({row_count_, width()}, f32, cells, std::shared_ptr<void>(std::move(cells_)));
}

}  // namespace xg::detail
