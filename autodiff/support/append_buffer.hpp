#pragma once

#include <xgrad/autodiff/support/pool.hpp>

#include <algorithm>
#include <memory>
#include <span>
#include <utility>

namespace xg::detail {

/// An append-only array. Unlike std::vector, it can append several uninitialized elements with one capacity check,
/// which is most of the work of recording an op.
template <class T>
class AppendBuffer {
public:
    AppendBuffer() = default;
    explicit AppendBuffer(std::size_t capacity)
        : begin_(PoolAllocator<T>().allocate(capacity)), end_(begin_), capacity_end_(begin_ + capacity) {}
    AppendBuffer(const AppendBuffer& other) : AppendBuffer(other.size()) {
        end_ = std::uninitialized_copy(other.begin_, other.end_, begin_);
    }
    AppendBuffer(AppendBuffer&& other) noexcept { swap(other); }
    // With a single by-value overload, Clang would deduce noexcept for the copy assignment of an enclosing class.
    AppendBuffer& operator=(const AppendBuffer& other) { return this == &other ? *this : *this = AppendBuffer(other); }
    AppendBuffer& operator=(AppendBuffer&& other) noexcept {
        AppendBuffer(std::move(other)).swap(*this);
        return *this;
    }
    ~AppendBuffer() {
        clear();
        if (begin_ != nullptr) PoolAllocator<T>().deallocate(begin_, static_cast<std::size_t>(capacity_end_ - begin_));
    }

    T* data() const { return begin_; }
    T* begin() const { return begin_; }
    T* end() const { return end_; }
    T& back() const { return end_[-1]; }
    T& operator[](std::size_t index) const { return begin_[index]; }
    std::size_t size() const { return static_cast<std::size_t>(end_ - begin_); }
    bool empty() const { return begin_ == end_; }

    template <class... Arguments>
    T& emplace_back(Arguments&&... arguments) {
        if (end_ == capacity_end_) grow(1);
        T* const element = new (end_) T{std::forward<Arguments>(arguments)...};
        ++end_;
        return *element;
    }
    /// Appends `count` uninitialized elements, and returns the first.
    T* extend(std::ptrdiff_t count) {
        static_assert(std::is_trivially_copyable_v<T>);
        if (capacity_end_ - end_ < count) grow(static_cast<std::size_t>(count));
        return std::exchange(end_, end_ + count);
    }
    void append(std::span<const T> elements) { std::ranges::copy(elements, extend(std::ssize(elements))); }
    void clear() { std::destroy(begin_, std::exchange(end_, begin_)); }

private:
    void swap(AppendBuffer& other) noexcept {
        std::swap(begin_, other.begin_);
        std::swap(end_, other.end_);
        std::swap(capacity_end_, other.capacity_end_);
    }
    [[gnu::noinline]] void grow(std::size_t extra_count) {
        AppendBuffer grown(2 * size() + extra_count);
        grown.end_ = std::uninitialized_move(begin_, end_, grown.begin_);
        swap(grown);
    }

    T* begin_ = nullptr;
    T* end_ = nullptr;
    T* capacity_end_ = nullptr;
};

}  // namespace xg::detail
