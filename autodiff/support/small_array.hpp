#pragma once

#include <xgrad/autodiff/support/pool.hpp>

#include <array>
#include <span>

namespace xg::detail {

/// An array whose size is fixed at construction. It is stored inline up to `InlineSize` items, and in the pool beyond.
template <class T, std::size_t InlineSize = 10>
class SmallArray {
public:
    explicit SmallArray(std::size_t size) : items_(inline_items_.data(), size) {
        if (size <= InlineSize) return;
        pooled_items_.resize(size);
        items_ = pooled_items_;
    }
    SmallArray(const SmallArray&) = delete;
    SmallArray& operator=(const SmallArray&) = delete;

    T& operator[](std::size_t index) { return items_[index]; }
    std::span<T> span() const { return items_; }

private:
    std::array<T, InlineSize> inline_items_;
    PoolVector<T> pooled_items_;
    std::span<T> items_;
};

}  // namespace xg::detail
