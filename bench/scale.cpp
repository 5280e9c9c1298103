// Times `fit` on the image-ae network with MPI data parallelism, and with a memory-mapped dataset.
//   scale ranks         trains on the ranks that mpirun started, with one thread each and a global batch of 1,024
//   scale mapped FILE   writes a 1 GB dataset to FILE, and compares training from it with training from memory
#include "timing.hpp"

#include <xgrad/io.hpp>
#include <xgrad/io/array/npy_header.hpp>
#include <xgrad/mpi.hpp>
#include <xgrad/train.hpp>
#include <xgrad/xgrad.hpp>

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <print>

namespace {

using bench::measure_median;
using bench::measure_seconds;
using xg::Index;
using xg::Tensor;

constexpr Index pixel_count = 784;

/// Times a complete one-epoch `fit` call, and divides by its step count.
double measure_microseconds_per_step(const xg::train::Dataset& data, Index batch_size,
                                     const xg::train::Ranks& ranks = {}) {
    xg::nn::MLP model({pixel_count, 256, 32, 256, pixel_count});
    xg::optim::AdamW optimizer(model.parameters());
    const auto loss = [&](const Tensor& x) { return xg::nn::binary_cross_entropy_with_logits(model(x), x); };
    Index step_count = 0;
    const double seconds = measure_seconds([&] {
        step_count = xg::train::fit(model, optimizer, data, loss,
                                    {.epochs = 1, .batch_size = batch_size, .log = nullptr, .ranks = ranks})
                         .steps;
    });
    return seconds * 1e6 / static_cast<double>(step_count);
}

void time_ranks() {
    const xg::train::Ranks ranks = xg::train::mpi_world();
    xg::set_num_threads(1);
    const Tensor inputs = xg::rand({64 * 1024, pixel_count});
    // One element per parameter of the network.
    const Tensor gradients = xg::rand({2 * (pixel_count + 32) * 256 + 2 * 256 + 32 + pixel_count});
    const double step_microseconds = measure_median([&] { return measure_microseconds_per_step(inputs, 1024, ranks); });
    const double all_reduce_microseconds =
        measure_median([&] { return 1e6 * measure_seconds([&] { ranks.sum(gradients); }); });
    if (ranks.rank() > 0) return;
    std::println("{} ranks: {:.0f} µs per step; all-reduce of {} gradient bytes: {:.0f} µs", ranks.size(),
                 step_microseconds, 4 * gradients.numel(), all_reduce_microseconds);
    for (Index batch_size = 512; batch_size >= 16 && ranks.size() == 1; batch_size /= 2)
        std::println("  batch size {}: {:.0f} µs per step", batch_size, measure_median([&] {
                         return measure_microseconds_per_step(xg::narrow(inputs, 0, 0, 64 * batch_size), batch_size);
                     }));
}

void write_dataset(const std::filesystem::path& path) {
    constexpr Index chunk_count = 320;
    constexpr Index rows_per_chunk = 1000;
    xg::io::AtomicFile file(path);
    file.write(xg::detail::format_npy_header(xg::f32, {chunk_count * rows_per_chunk, pixel_count}));
    for (Index chunk = 0; chunk < chunk_count; ++chunk) {
        const xg::Elements<float> values(xg::rand({rows_per_chunk, pixel_count}));
        file.write({reinterpret_cast<const char*>(values.data()), values.size() * sizeof(float)});
    }
    file.commit();
}

/// Evicts the file from the page cache. An epoch reads each block once, so the next epoch reads every block from disk.
void evict_from_page_cache(const std::filesystem::path& path) {
    const int descriptor = open(path.c_str(), O_RDONLY);
    posix_fadvise(descriptor, 0, 0, POSIX_FADV_DONTNEED);
    close(descriptor);
}

void time_mapped(const std::filesystem::path& path) {
    write_dataset(path);
    const auto measure_from_disk = [&] {
        evict_from_page_cache(path);
        return measure_microseconds_per_step(xg::io::MappedArray(path), 128);
    };
    measure_from_disk();
    rusage usage{};
    getrusage(RUSAGE_SELF, &usage);
    std::println("an epoch reads {} MB from the disk, with {} MB resident", usage.ru_inblock / 2000,
                 usage.ru_maxrss / 1000);

    const Tensor in_memory_data = xg::io::read_npy(path);
    const double speed_ratio = measure_median([&] {
        const double mapped_microseconds = measure_from_disk();
        const double in_memory_microseconds = measure_microseconds_per_step(in_memory_data, 128);
        std::println("  {:.0f} µs per step mapped, {:.0f} µs in memory", mapped_microseconds, in_memory_microseconds);
        return in_memory_microseconds / mapped_microseconds;
    });
    std::println("mapped: {:.0f}% of the in-memory throughput", 100 * speed_ratio);
    std::filesystem::remove(path);
}

}  // namespace

int main(int argc, char** argv) try {
    const std::vector<std::string_view> arguments(argv + 1, argv + argc);
    if (arguments.size() == 1 && arguments[0] == "ranks") {
        time_ranks();
    } else if (arguments.size() == 2 && arguments[0] == "mapped") {
        time_mapped(arguments[1]);
    } else {
        throw std::runtime_error("usage: scale ranks | scale mapped FILE");
    }
} catch (const std::exception& error) {
    std::fprintf(stderr, "scale: %s\n", error.what());
    return 1;
}
