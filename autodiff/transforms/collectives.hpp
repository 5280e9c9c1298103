// Differentiable collective ops. In data-parallel training each rank holds one shard of the batch, and a loss or layer
// that mixes rows, as batch norm does, needs these to reach the other shards. In one process they return their input.
#pragma once

#include <xgrad/autodiff/runtime/batch_shard.hpp>

namespace xg {

/// All-reduce: the mean over the entire batch, given the `mean` over this rank's rows. Every rank must call it.
Tensor batch_mean(const Tensor& mean);
/// All-gather: the rows of the entire batch, given this rank's `rows`. Every rank must call it.
Tensor whole_batch(const Tensor& rows);

}  // namespace xg
