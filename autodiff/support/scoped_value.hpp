#pragma once

#include <type_traits>
#include <utility>

namespace xg::detail {

/// Assigns `value` to `variable`, and restores the previous value at the end of the scope.
template <class T>
class ScopedValue {
public:
    ScopedValue(T& variable, std::type_identity_t<T> value)
        : variable_(variable), previous_(std::exchange(variable, value)) {}
    ScopedValue(const ScopedValue&) = delete;
    ScopedValue& operator=(const ScopedValue&) = delete;
    ~ScopedValue() { variable_ = previous_; }

private:
    T& variable_;
    T previous_;
};

}  // namespace xg::detail
