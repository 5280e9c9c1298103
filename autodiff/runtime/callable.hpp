// How transforms store and call the functions that they are given.
#pragma once

#include <xgrad/autodiff/ir/tensor.hpp>

#include <algorithm>
#include <functional>
#include <memory>
#include <span>
#include <vector>

namespace xg::detail {

using Tensors = std::vector<Tensor>;

/// Makes a function with a non-const call operator callable as const.
template <class Function>
struct MutableFunction {
    template <class... Arguments>
    std::invoke_result_t<Function&, const Arguments&...> operator()(const Arguments&... arguments) const {
        return function(arguments...);
    }

    mutable Function function;
};

/// Wraps `f` in a copyable callable with a const call operator. A non-copyable `f`, such as a module, is stored by
/// reference if it is an lvalue, and by shared ownership if it is an rvalue.
template <class Function>
auto store_function(Function&& f) {
    using Decayed = std::decay_t<Function>;
    if constexpr (std::copy_constructible<Decayed>) {
        return MutableFunction<Decayed>{std::forward<Function>(f)};
    } else if constexpr (std::is_lvalue_reference_v<Function>) {
        return std::ref(f);
    } else {
        const auto owned = std::make_shared<Decayed>(std::forward<Function>(f));
        return [owned](const auto&... arguments) -> std::invoke_result_t<Decayed&, decltype(arguments)...> {
            return (*owned)(arguments...);
        };
    }
}

template <class Function>
using StoredFunction = decltype(store_function(std::declval<Function>()));

/// Calls `f(leading..., inputs[0], ..., inputs[Count - 1])`.
template <std::size_t Count, class Function, class... Leading>
auto call_unpacked(Function& f, const Tensors& inputs, const Leading&... leading) {
    return [&]<std::size_t... I>(std::index_sequence<I...>) {
        return f(leading..., inputs[I]...);
    }(std::make_index_sequence<Count>{});
}

inline Tensors to_list(const Tensor& tensor) { return {tensor}; }
inline Tensors to_list(std::span<const Tensor> tensors) { return {tensors.begin(), tensors.end()}; }

template <std::size_t Count>
std::array<Tensor, Count> to_array(const Tensors& tensors) {
    std::array<Tensor, Count> array;
    std::copy_n(tensors.begin(), Count, array.begin());
    return array;
}

}  // namespace xg::detail
