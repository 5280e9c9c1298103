#pragma once

#include <xgrad/autodiff/ir/tensor.hpp>

#include <functional>

namespace xg::detail {

/// The rows of a batch that one data-parallel rank holds. A rank with no rows computes on one dummy row of weight 0.
struct BatchShard {
    Index get_local_row_count() const { return count > 0 ? count : 1; }
    double weight() const { return static_cast<double>(count) / static_cast<double>(total); }

    Index first;  ///< the index of this rank's first row in the batch
    Index count;  ///< rows on this rank
    Index total;  ///< rows on all ranks
    /// All-reduce: the sum of a tensor over all ranks. No tape records it.
    std::function<Tensor(const Tensor&)> sum;
};

/// This thread's shard, or null if it has the entire batch.
const BatchShard* get_batch_shard();

/// Sets this thread's shard until the end of the scope.
class [[nodiscard]] BatchShardScope {
public:
    explicit BatchShardScope(const BatchShard* shard);
    BatchShardScope(const BatchShardScope&) = delete;
    BatchShardScope& operator=(const BatchShardScope&) = delete;
    ~BatchShardScope();

private:
    const BatchShard* previous_;
};

}  // namespace xg::detail
