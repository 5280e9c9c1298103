// The checksum that identifies a dataset in a checkpoint.
#pragma once

#include <xgrad/train/data/data.hpp>

#include <string>

namespace xg::detail {

/// Returns each tensor's dtype, shape and CRC-32. It covers every row in memory, and at most about 64 MiB of
/// memory-mapped rows, in evenly spaced blocks that include the first and the last. The result is part of the
/// checkpoint format.
std::string compute_data_checksum(const train::Dataset& data);

}  // namespace xg::detail
