// Data-parallel training. Link with xgrad::mpi.
#pragma once

#include <xgrad/train/distributed/ranks.hpp>

namespace xg::train {

/// Returns the process group of the MPI job, for `FitOptions::ranks`. Without `mpirun`, the group is this process. If
/// the program has not initialized MPI, the first call does, and MPI is finalized at exit.
inline Ranks mpi_world() {
    static const Ranks world(xgrad_mpi_transport(detail::is_launched()));
    return world;
}

}  // namespace xg::train
