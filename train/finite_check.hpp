// Finds the parameters and buffers that training has made NaN or infinite.
#pragma once

#include <xgrad/nn/module.hpp>

#include <map>
#include <optional>

namespace xg::detail {

class FiniteCheck {
public:
    /// A buffer that contains an infinity now, such as an attention mask, may contain infinities later too.
    explicit FiniteCheck(const nn::Module& model);

    bool has_buffers() const { return !allows_infinity_.empty(); }
    /// Each returns the name of the first offending Variable.
    std::optional<std::string> find_parameter() const;
    std::optional<std::string> find_buffer() const;

private:
    const nn::Module& model_;
    /// For each floating-point buffer, whether it may contain infinities.
    std::map<std::string, bool> allows_infinity_;
};

}  // namespace xg::detail
