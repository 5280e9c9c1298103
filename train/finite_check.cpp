#include <xgrad/autodiff/ops/elementwise.hpp>
#include <xgrad/autodiff/ops/reduce.hpp>
#include <xgrad/train/finite_check.hpp>

namespace xg::detail {

FiniteCheck::FiniteCheck(const nn::Module& model) : model_(model) {
    State buffers = model.state();
    for (const auto& [name, parameter] : model.named_parameters()) buffers.erase(name);
    for (const auto& [name, value] : buffers) {
        if (is_floating(value.dtype())) allows_infinity_[name] = any(isinf(value)).item<bool>();
    }
}

std::optional<std::string> FiniteCheck::find_parameter() const {
    for (const auto& [name, parameter] : model_.named_parameters()) {
        if (!all(isfinite(parameter)).item<bool>()) return name;
    }
    return {};
}

std::optional<std::string> FiniteCheck::find_buffer() const {
    for (const auto& [name, value] : model_.state()) {
        const auto entry = allows_infinity_.find(name);
        if (entry == allows_infinity_.end()) continue;
        if (any(entry->second ? isnan(value) : ~isfinite(value)).item<bool>()) return name;
    }
    return {};
}

}  // namespace xg::detail
