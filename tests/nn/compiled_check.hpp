#pragma once

#include "support/checks.hpp"

#include <xgrad/autodiff/compile/compile.hpp>
#include <xgrad/autodiff/ops/random.hpp>

namespace xg::test {

/// Checks that `function` returns bitwise identical tensors eagerly and compiled, for three seeds. Returns the
/// compiled function's cache statistics.
inline auto check_compiled_matches_eager(const std::function<Tensors()>& function) {
    const auto compiled = compile(function);
    for (std::uint64_t seed = 0; seed < 3; ++seed) {
        manual_seed(seed);
        const Tensors expected = function();
        manual_seed(seed);
        CHECK(is_bitwise_equal(compiled(), expected));
    }
    return compiled.stats();
}

}  // namespace xg::test
