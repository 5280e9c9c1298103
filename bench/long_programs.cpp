// Compares compiled with eager execution on random programs with long loops and accumulations, on one thread.
// Usage: long_programs [SEED_COUNT]
#include "../tests/autodiff/compile/long_program.hpp"

#include <ctime>
#include <print>

namespace {

struct ProgramSize {
    xg::Index row_count;
    xg::Index column_count;
    xg::Index step_count;
};

struct CallCost {
    double seconds;  ///< of CPU time
    double peak_bytes;
};

CallCost measure_call(const auto& function) {
    const std::clock_t start = std::clock();
    function();
    return {static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC, static_cast<double>(xg::memory_usage().peak)};
}

/// The time is the minimum of three calls.
CallCost measure_steady_state(const auto& function) {
    return std::ranges::min({measure_call(function), measure_call(function), measure_call(function)}, {},
                            &CallCost::seconds);
}

void print_comparison(std::uint64_t seed, const ProgramSize& size) {
    const xg::test::LongProgram program(seed, size.row_count, size.column_count, size.step_count);
    xg::release_memory();
    const CallCost first_eager = measure_call(program);
    const CallCost eager = measure_steady_state(program);
    xg::release_memory();
    const auto compiled = xg::compile(std::cref(program));
    const CallCost first = measure_call(compiled);
    const CallCost second = measure_call(compiled);
    const CallCost later = measure_steady_state(compiled);
    std::println("{:>5}{:>7}{:>9}{:>8}{:>10.1f}{:>8.2f}{:>8.2f}{:>8.2f}{:>10.1f}{:>13.1f}", seed, size.row_count,
                 size.column_count, size.step_count, eager.seconds * 1e3, first.seconds / first_eager.seconds,
                 second.seconds / eager.seconds, later.seconds / eager.seconds, eager.peak_bytes / 1e6,
                 later.peak_bytes / 1e6);
    std::fflush(stdout);
}

}  // namespace

int main(int argc, char** argv) try {
    const std::uint64_t seed_count = argc > 1 ? std::stoul(argv[1]) : 8;
    xg::set_num_threads(1);
    std::println("Columns 'call 1', 'call 2' and 'later' are compiled time over eager time.");
    std::println(" seed   rows  columns   steps  eager ms  call 1  call 2   later  eager MB  compiled MB");
    for (const ProgramSize& size :
         {ProgramSize{8192, 32, 40}, ProgramSize{256, 32, 500}, ProgramSize{4, 8, 500}, ProgramSize{4, 8, 30'000}}) {
        for (std::uint64_t seed = 0; seed < seed_count; ++seed) print_comparison(seed, size);
    }
} catch (const std::exception& error) {
    std::fprintf(stderr, "long_programs: %s\n", error.what());
    return 1;
}
