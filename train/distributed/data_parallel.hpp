// Data-parallel training: batch sharding, gradient all-reduce and consistency checks between ranks.
#pragma once

#include <xgrad/autodiff/backward/gradients.hpp>
#include <xgrad/autodiff/transforms/collectives.hpp>
#include <xgrad/io/array/safetensors.hpp>
#include <xgrad/train/data/data.hpp>
#include <xgrad/train/distributed/ranks.hpp>

namespace xg::detail {

/// This rank's shard of a batch.
struct RankBatch {
    RankBatch(const train::Batches& batches, Index index, const train::Ranks& ranks, Device device);

    /// Makes the shard visible to the ops that reduce over rows or draw random numbers.
    BatchShardScope open_scope() const { return BatchShardScope(shard.sum ? &shard : nullptr); }

    BatchShard shard;
    train::Batch rows;
};

/// Replaces each rank's `loss` and `gradients` by their sums over the ranks, in one message per dtype. A parameter has
/// a gradient if it had one on any rank.
void sum_over_ranks(const train::Ranks& ranks, const std::vector<Variable>& parameters, Tensor& loss,
                    Gradients& gradients);

/// Throws an error that names the setting, unless `settings` equal rank 0's.
void check_same_as_rank_0(const train::Ranks& ranks, const io::Metadata& settings);

/// The CRC-32 of up to 64 evenly spaced rows.
std::string compute_sample_checksum(const train::Dataset& data);

}  // namespace xg::detail
