// Times the workloads.
// Usage: bench [--json] [--cuda] [--mode MODE] [WORKLOAD...]
#include "timing.hpp"
#include "workloads.hpp"

#include <xgrad/autodiff/ir/device.hpp>

#include <algorithm>
#include <format>
#include <print>
#include <set>
#include <stdexcept>

namespace {

/// Returns the median over seven rounds of about 0.15 s, as peers/common.py does. A round makes a multiple of
/// `batch_count` calls, unless each call is a complete training run.
double measure_microseconds_per_step(const bench::Workload& workload) {
    const bench::Step step = workload.make_step();
    const auto measure_round = [&](int call_count) {
        const auto run_calls = [&] {
            for (int i = 0; i < call_count; ++i) step(i);
            xg::synchronize();
        };
        return bench::measure_seconds(run_calls) / call_count;
    };
    const int min_call_count = workload.steps_per_call > 1 ? 1 : bench::batch_count;
    measure_round(min_call_count);  // warm-up
    const int call_count =
        min_call_count * std::max(1, static_cast<int>(0.15 / measure_round(min_call_count) / min_call_count));
    return bench::measure_median([&] { return measure_round(call_count); }) * 1e6 / workload.steps_per_call;
}

void print_timing(const bench::Workload& workload, double microseconds, bool as_json) {
    const double gflops = workload.flops / microseconds / 1e3;
    if (as_json) {
        std::println("{{\"workload\": \"{}\", \"mode\": \"{}\", \"us_per_step\": {:.3f}{}}}", workload.name,
                     workload.mode, microseconds, gflops > 0 ? std::format(", \"gflops\": {:.1f}", gflops) : "");
    } else {
        std::println("{:<16}{:<10}{:>12.2f} µs{}", workload.name, workload.mode, microseconds,
                     gflops > 0 ? std::format("{:>8.0f} GFLOP/s", gflops) : "");
    }
    std::fflush(stdout);
}

void run_benchmarks(std::vector<std::string> arguments) {
    const bool as_json = std::erase(arguments, "--json") > 0;
    const xg::DeviceScope device(std::erase(arguments, "--cuda") > 0 ? xg::cuda : xg::cpu);
    std::string mode;
    if (const auto flag = std::ranges::find(arguments, "--mode"); arguments.end() - flag >= 2) {
        mode = flag[1];
        arguments.erase(flag, flag + 2);
    }
    const std::vector<bench::Workload> workloads = bench::make_workloads();
    std::set<std::string> valid_names;
    for (const bench::Workload& workload : workloads) valid_names.insert(workload.name);
    for (const std::string& name : arguments) {
        if (valid_names.contains(name)) continue;
        std::string name_list;
        for (const std::string& valid_name : valid_names) name_list.append(" ").append(valid_name);
        throw std::runtime_error(std::format("unknown workload '{}'; valid names:{}", name, name_list));
    }
    for (const bench::Workload& workload : workloads) {
        const bool is_selected = arguments.empty() || std::ranges::count(arguments, workload.name) > 0;
        if (is_selected && (mode.empty() || mode == workload.mode))
            print_timing(workload, measure_microseconds_per_step(workload), as_json);
    }
}

}  // namespace

int main(int argc, char** argv) try { run_benchmarks({argv + 1, argv + argc}); } catch (const std::exception& error) {
    std::fprintf(stderr, "bench: %s\n", error.what());
    return 1;
}
