#pragma once

#include <vector>

namespace xg::detail {

/// A `std::vector` that is indexed by `int`, the type of slots and operation indices.
template <class T>
struct IndexedVector : std::vector<T> {
    using std::vector<T>::vector;
    T& operator[](int index) { return std::vector<T>::operator[](static_cast<std::size_t>(index)); }
    const T& operator[](int index) const { return std::vector<T>::operator[](static_cast<std::size_t>(index)); }
    int count() const { return static_cast<int>(this->size()); }
};

}  // namespace xg::detail
