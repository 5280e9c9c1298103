#pragma once

#include <xgrad/autodiff/support/error.hpp>
#include <xgrad/train/data/data.hpp>

#include <functional>

namespace xg::train {

/// A loss or metric function, which returns a scalar: the mean over a batch's rows. It takes the batch's tensors as
/// one, two or three arguments, or the entire `Batch`.
class Measure {
    template <class Function, class... Arguments>
    static constexpr bool is_callable_with = std::is_invocable_r_v<Tensor, Function&, const Arguments&...>;

public:
    template <class Function>
        requires(!std::same_as<Function, Measure> &&
                 (is_callable_with<Function, Tensor> || is_callable_with<Function, Tensor, Tensor> ||
                  is_callable_with<Function, Tensor, Tensor, Tensor> || is_callable_with<Function, Batch>))
    Measure(Function function) {
        if constexpr (is_callable_with<Function, Tensor>) {
            bind_unpacked(std::move(function), std::make_index_sequence<1>());
        } else if constexpr (is_callable_with<Function, Tensor, Tensor>) {
            bind_unpacked(std::move(function), std::make_index_sequence<2>());
        } else if constexpr (is_callable_with<Function, Tensor, Tensor, Tensor>) {
            bind_unpacked(std::move(function), std::make_index_sequence<3>());
        } else {
            function_ = std::move(function);
        }
    }

    /// Evaluates the function on `batch`. Errors start with `function_name`, and refer to the function as `name`.
    Tensor evaluate(const Batch& batch, std::string_view function_name, std::string_view name) const {
        if (argument_count_ != 0 && argument_count_ != batch.size())
            detail::fail(function_name, "the batch has ", batch.size(), " tensors, but the ", name, " function takes ",
                         argument_count_);
        Tensor value = function_(batch);
        if (value.numel() != 1)
            detail::fail(function_name, "the ", name, " must be a scalar, but has shape ", value.shape());
        return value;
    }

private:
    template <class Function, std::size_t... Indices>
    void bind_unpacked(Function function, std::index_sequence<Indices...> /*indices*/) {
        function_ = [function = std::move(function)](const Batch& batch) mutable {
            return function(batch[Indices]...);
        };
        argument_count_ = sizeof...(Indices);
    }

    std::function<Tensor(const Batch&)> function_;
    std::size_t argument_count_ = 0;  ///< zero if the function takes a `Batch`
};

}  // namespace xg::train
