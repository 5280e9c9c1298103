#include <xgrad/train/distributed/transport.hpp>

#include <mpi.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>

namespace {

/// Calls `send(first, count)` for each chunk of `total` elements. Each count fits MPI's int.
void for_each_chunk(std::size_t total, const auto& send) {
    constexpr std::size_t max_chunk_size = std::size_t{1} << 26;
    for (std::size_t first = 0; first < total; first += max_chunk_size)
        send(first, static_cast<int>(std::min(max_chunk_size, total - first)));
}

class MpiTransport final : public xg::detail::Transport {
public:
    /// Duplicates MPI_COMM_WORLD, so that xgrad's messages cannot match the application's.
    MpiTransport() {
        MPI_Comm_dup(MPI_COMM_WORLD, &world_);
        MPI_Comm_set_errhandler(world_, MPI_ERRORS_ARE_FATAL);
        MPI_Comm_rank(world_, &rank);
        MPI_Comm_size(world_, &size);
        MPI_Comm node_communicator = MPI_COMM_NULL;
        MPI_Comm_split_type(world_, MPI_COMM_TYPE_SHARED, rank, MPI_INFO_NULL, &node_communicator);
        MPI_Comm_size(node_communicator, &local_rank_count);
        MPI_Comm_free(&node_communicator);
    }

    void sum(std::span<const float> terms, std::span<float> totals) override {
        all_reduce_sum(MPI_FLOAT, terms, totals);
    }
    void sum(std::span<const double> terms, std::span<double> totals) override {
        all_reduce_sum(MPI_DOUBLE, terms, totals);
    }

    void broadcast(std::span<std::byte> bytes) override {
        for_each_chunk(bytes.size(),
                       [&](std::size_t first, int count) { MPI_Bcast(&bytes[first], count, MPI_BYTE, 0, world_); });
    }

    unsigned any(unsigned flags) override { return all_reduce_or(flags | running_flag) & ~running_flag; }

    [[noreturn]] void abort(int status) override {
        MPI_Abort(world_, status);
        std::_Exit(status);
    }

    /// Finalizes MPI at exit. Aborts if another rank is still training, since both would deadlock.
    void finalize() {
        if (all_reduce_or(0) != 0) {
            std::fprintf(stderr, "xgrad: rank %d exits while others are training\n", rank);
            abort(1);
        }
        MPI_Finalize();
    }

private:
    static constexpr unsigned running_flag = 1U << 16;

    template <class T>
    void all_reduce_sum(MPI_Datatype type, std::span<const T> terms, std::span<T> totals) {
        for_each_chunk(terms.size(), [&](std::size_t first, int count) {
            MPI_Allreduce(&terms[first], &totals[first], count, type, MPI_SUM, world_);
        });
    }

    unsigned all_reduce_or(unsigned flags) {
        MPI_Allreduce(MPI_IN_PLACE, &flags, 1, MPI_UNSIGNED, MPI_BOR, world_);
        return flags;
    }

    MPI_Comm world_ = MPI_COMM_NULL;
};

}  // namespace

xg::detail::Transport* xgrad_mpi_transport(bool is_launched) {
    int was_initialized = 0;
    MPI_Initialized(&was_initialized);
    if (was_initialized == 0 && !is_launched) return nullptr;
    int provided = 0;
    if (was_initialized == 0) MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &provided);
    static MpiTransport transport;
    if (was_initialized == 0) {
        std::atexit([] {
            int is_finalized = 0;
            MPI_Finalized(&is_finalized);
            if (is_finalized == 0) transport.finalize();
        });
    }
    return &transport;
}
