// Measures the machine's peak fused multiply-add (FMA) throughput.
#include "workloads.hpp"

#include <xgrad/autodiff/runtime/settings.hpp>

#include <array>

namespace bench {
namespace {

constexpr int iteration_count = 100'000;
constexpr int accumulator_count = 12;  // independent accumulators; exceeds FMA latency in cycles times FMA unit count

using Floats4 [[gnu::vector_size(16)]] = float;
using Floats8 [[gnu::vector_size(32)]] = float;
using Floats16 [[gnu::vector_size(64)]] = float;

template <class Vector>
[[gnu::always_inline]] inline void run_fma_loop() {
    static volatile float seed = 0.5F;
    const Vector factor = Vector{} + seed;
    std::array<Vector, accumulator_count> sums{};
    for (Vector& sum : sums) sum = Vector{} + seed;
    for (int iteration = 0; iteration < iteration_count; ++iteration) {
#pragma GCC unroll 12
        for (Vector& sum : sums) sum = sum * factor + factor;
    }
    Vector total{};
    for (const Vector& sum : sums) total += sum;
    // The volatile stores prevent dead-code elimination.
    for (std::size_t lane = 0; lane < sizeof total / sizeof(float); ++lane) {
        [[maybe_unused]] const volatile float sink = total[lane];
    }
}

void run_baseline() { run_fma_loop<Floats4>(); }
#if defined(__x86_64__)
[[gnu::target("avx2,fma")]] void run_avx2() { run_fma_loop<Floats8>(); }
[[gnu::target("avx512f")]] void run_avx512() { run_fma_loop<Floats16>(); }
#endif

}  // namespace

Workload make_fma_peak_workload() {
    struct FmaKernel {
        void (*run)();
        int lane_count;
    };
    FmaKernel kernel{run_baseline, 4};
#if defined(__x86_64__)
    if (xg::instruction_set() == "avx2") kernel = {run_avx2, 8};
    if (xg::instruction_set() == "avx512") kernel = {run_avx512, 16};
#endif
    const int thread_count = xg::get_num_threads();
    Step step = [run = kernel.run, thread_count](int) {
#pragma omp parallel num_threads(thread_count)
        run();
    };
    return {"fma-peak", "machine", [step] { return step; },
            2.0 * iteration_count * accumulator_count * kernel.lane_count * thread_count};
}

}  // namespace bench
