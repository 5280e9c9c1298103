// Wall-clock timing for the benchmarks.
#pragma once

#include <algorithm>
#include <array>
#include <chrono>

namespace bench {

/// Returns the duration of one call of `function`, in seconds.
double measure_seconds(const auto& function) {
    const auto start = std::chrono::steady_clock::now();
    function();
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

/// Calls `measure` seven times, and returns the median of its results.
double measure_median(const auto& measure) {
    std::array<double, 7> samples{};
    for (double& sample : samples) sample = measure();
    std::ranges::sort(samples);
    return samples[samples.size() / 2];
}

}  // namespace bench
