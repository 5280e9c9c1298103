// The collective operations that training uses. Only mpi/ implements them, so no other library links MPI.
#pragma once

#include <cstddef>
#include <span>

namespace xg::detail {

/// Every rank must make the same calls in the same order, and gets bitwise identical results. A failure aborts the job.
class Transport {
public:
    Transport() = default;
    Transport(const Transport&) = delete;
    Transport& operator=(const Transport&) = delete;
    virtual ~Transport() = default;

    virtual void sum(std::span<const float> terms, std::span<float> totals) = 0;
    virtual void sum(std::span<const double> terms, std::span<double> totals) = 0;
    /// Overwrites `bytes` with rank 0's.
    virtual void broadcast(std::span<std::byte> bytes) = 0;
    /// The bitwise OR of every rank's `flags`, of which the low 16 bits are usable. Aborts the job if a rank has
    /// exited.
    virtual unsigned any(unsigned flags) = 0;
    /// Terminates all ranks. This call is not collective.
    [[noreturn]] virtual void abort(int status) = 0;

    int rank = 0;
    int size = 1;
    /// The number of ranks on this machine, including this one.
    int local_rank_count = 1;
};

/// Whether an MPI launcher, such as mpirun or srun, started this process.
bool is_launched();

}  // namespace xg::detail

/// Initializes MPI if `is_launched` and the application has not. Returns null if MPI is still not initialized.
extern "C" xg::detail::Transport* xgrad_mpi_transport(bool is_launched);
