#pragma once

#include "support/checks.hpp"

#include <xgrad/autodiff/ir/state.hpp>

namespace xg::test {

/// Checks that the states have the same keys and bitwise identical values.
inline CheckResult is_same_state(const State& actual, const State& expected) {
    if (actual.size() != expected.size()) return {text(actual.size(), " entries instead of ", expected.size())};
    for (const auto& [name, value] : expected) {
        if (const CheckResult result = is_bitwise_equal(actual.at(name), value); !result)
            return {text(name, ": ", result)};
    }
    return {};
}

}  // namespace xg::test
