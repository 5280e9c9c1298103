// Soak test: trains for a given duration, and fails if resident memory or time per step has grown by the end.
// Usage: soak SECONDS
#include <xgrad/train.hpp>
#include <xgrad/xgrad.hpp>

#include <unistd.h>

#include <chrono>
#include <ctime>
#include <format>
#include <fstream>
#include <print>

namespace {

/// The run is divided into equal time windows. The first is warm-up, and the second is the baseline for the last.
constexpr std::size_t window_count = 10;
constexpr double max_growth_bytes = 512 * 1024;
constexpr double max_slowdown = 1.25;

struct SoakWindow {
    double step_seconds = HUGE_VAL;  ///< minimum over the window's epochs, since contention only adds time
    double resident_bytes = 0;
    xg::Index total_step_count = 0;  ///< since the start of training
    double loss = 0;
};

double get_thread_cpu_seconds() {
    timespec time{};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return static_cast<double>(time.tv_sec) + 1e-9 * static_cast<double>(time.tv_nsec);
}

double read_resident_bytes() {
    double total_page_count = 0;
    double resident_page_count = 0;
    if (!(std::ifstream("/proc/self/statm") >> total_page_count >> resident_page_count))
        throw std::runtime_error("cannot read /proc/self/statm");
    return resident_page_count * getpagesize();
}

/// Returns random inputs, labeled by the linear classifier with weights `teacher`.
xg::train::Dataset make_dataset(xg::Index row_count, const xg::Tensor& teacher) {
    const xg::Tensor x = xg::randn({row_count, teacher.size(0)});
    return {x, xg::argmax(xg::matmul(x, teacher), 1)};
}

std::array<SoakWindow, window_count> run_training(double seconds) {
    namespace nn = xg::nn;
    xg::set_num_threads(1);
    xg::manual_seed(0);
    const xg::Tensor teacher = xg::randn({32, 10});
    nn::Sequential model{nn::Linear(32, 128), nn::BatchNorm1d(128), nn::ReLU(),        nn::Dropout(0.2),
                         nn::Linear(128, 64), nn::ReLU(),           nn::Linear(64, 10)};
    xg::optim::Adam optimizer(model.parameters(), {.weight_decay = 1e-4});
    xg::optim::CosineAnnealingLR schedule(optimizer, 5000, {.eta_min = 1e-5});

    std::array<SoakWindow, window_count> windows;
    const auto start = std::chrono::steady_clock::now();
    double epoch_start = get_thread_cpu_seconds();
    xg::Index previous_step_count = 0;
    const auto record_epoch = [&](xg::train::Progress& progress) {
        const double epoch_seconds = get_thread_cpu_seconds() - epoch_start;
        const xg::Index epoch_step_count =
            progress.history.steps - std::exchange(previous_step_count, progress.history.steps);
        const double elapsed_fraction =
            std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() / seconds;
        SoakWindow& window =
            windows[std::min(static_cast<std::size_t>(elapsed_fraction * window_count), window_count - 1)];
        window = {std::min(window.step_seconds, epoch_seconds / static_cast<double>(epoch_step_count)),
                  read_resident_bytes(), previous_step_count, progress.loss};
        progress.stop = elapsed_fraction >= 1;
        epoch_start = get_thread_cpu_seconds();
    };
    xg::train::FitOptions options;
    options.epochs = 1'000'000'000;
    options.batch_size = 64;
    options.validation = make_dataset(1000, teacher);
    options.schedule = {&schedule, xg::train::Every::step};
    options.on_epoch = record_epoch;
    options.progress = false;
    const auto loss = [&](const xg::Tensor& x, const xg::Tensor& labels) {
        return nn::cross_entropy(model(x), labels);
    };
    const xg::train::Dataset data = make_dataset(100'017, teacher);  // the last batch is partial
    const xg::train::History history = xg::train::fit(model, optimizer, data, loss, options);
    if (history.stop != xg::train::Stop::requested) throw std::runtime_error(history.message);
    return windows;
}

}  // namespace

int main(int argc, char** argv) try {
    const double seconds = argc == 2 ? std::strtod(argv[1], nullptr) : 0;
    if (!(seconds > 0)) throw std::runtime_error("usage: soak SECONDS, where SECONDS is a positive number");
    const auto windows = run_training(seconds);
    for (const auto& [step_seconds, bytes, total_step_count, loss] : windows) {
        std::println("{:>10} steps {:>8.1f} µs each {:>8.0f} KiB resident   loss {:.4f}", total_step_count,
                     step_seconds * 1e6, bytes / 1024, loss);
    }
    const SoakWindow& baseline = windows[1];
    const SoakWindow& last = windows.back();
    if (baseline.total_step_count == 0) {
        throw std::runtime_error(
            std::format("SECONDS = {} is too short: no epoch ended in the baseline window", seconds));
    }
    if (last.resident_bytes > baseline.resident_bytes + max_growth_bytes) {
        throw std::runtime_error(std::format("resident memory grew from {:.0f} KiB to {:.0f} KiB",
                                             baseline.resident_bytes / 1024, last.resident_bytes / 1024));
    }
    if (last.step_seconds > max_slowdown * baseline.step_seconds) {
        throw std::runtime_error(std::format("time per step grew from {:.1f} µs to {:.1f} µs",
                                             baseline.step_seconds * 1e6, last.step_seconds * 1e6));
    }
} catch (const std::exception& error) {
    std::fprintf(stderr, "soak: %s\n", error.what());
    return 1;
}
