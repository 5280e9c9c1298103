// Records the outputs of every call of a random program, for comparing eager and compiled execution.
#pragma once

#include "autodiff/compile/random_program.hpp"

#include <xgrad/autodiff/compile/compile.hpp>

#include <cstdlib>

namespace xg::test {

struct RandomHistory {
    std::vector<Tensors> calls;
    CompileStats stats;
};

inline RandomHistory run_eager_program(std::uint64_t seed) {
    RandomProgram program(seed);
    RandomHistory history;
    for (int call = 0; call < RandomProgram::call_count; ++call) {
        history.calls.push_back(program.run(call, [&] { program.body(); }));
    }
    return history;
}

inline RandomHistory run_compiled_program(std::uint64_t seed, const CompileOptions& options) {
    RandomProgram program(seed);
    const auto compiled = compile([&] { program.body(); }, options);
    RandomHistory history;
    for (int call = 0; call < RandomProgram::call_count; ++call) history.calls.push_back(program.run(call, compiled));
    history.stats = compiled.stats();
    return history;
}

inline CheckResult is_same_history(const RandomHistory& actual, const RandomHistory& expected) {
    for (std::size_t call = 0; call < expected.calls.size(); ++call) {
        const CheckResult result = is_bitwise_equal(actual.calls[call], expected.calls[call]);
        if (!result) return {text("call ", call, ": ", result)};
    }
    return {};
}

/// The inclusive range of seeds to test, which XGRAD_SEEDS="first last" overrides.
inline std::pair<std::uint64_t, std::uint64_t> get_seed_range() {
    std::pair<std::uint64_t, std::uint64_t> range{0, 119};
    if (const char* seeds = std::getenv("XGRAD_SEEDS")) std::istringstream(seeds) >> range.first >> range.second;
    return range;
}

}  // namespace xg::test
