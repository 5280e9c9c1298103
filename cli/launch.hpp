#pragma once

#include <xgrad/train/distributed/ranks.hpp>

namespace xg::cli {

/// Returns the processes that mpirun started, or else this process alone. MPI is loaded only under mpirun, since
/// loading it takes longer than most commands run.
train::Ranks initialize_ranks();

}  // namespace xg::cli
