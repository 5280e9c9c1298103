// A tape records only its own thread. While it is open, every other thread logs the dependencies of its ops, so that
// `gradient` can tell whether a value that came from such a thread was computed from a source.
#pragma once

#include <xgrad/autodiff/backward/dependency_list.hpp>
#include <xgrad/autodiff/runtime/execution_context.hpp>

#include <memory>
#include <mutex>
#include <optional>

namespace xg::detail {

/// The latest ops of one thread, in bounded memory, and a summary of its earlier ones. Any thread may read it.
class ThreadLog {
public:
    struct Origin {
        std::vector<TensorId> input_ids;
        /// When the value was computed. Empty for an evicted op, whose `input_ids` are all that the evicted ops read.
        std::optional<Epoch> epoch;
    };

    /// `result_id` must be greater than that of every earlier call.
    void add(TensorId result_id, std::span<const TensorId> input_ids, Epoch epoch);
    /// Empty unless this thread computed `id` at `min_epoch` or later.
    std::optional<Origin> find(TensorId id, Epoch min_epoch) const;
    Epoch get_latest_epoch() const { return latest_epoch_.load(std::memory_order_relaxed); }
    /// The state of the thread that writes it, as an identity.
    const void* owner() const { return owner_; }
    /// The number of ids that it stores.
    std::size_t get_size() const;

private:
    /// Merges `older_` into `evicted_`.
    void evict_older();

    const void* owner_ = &thread_state;
    mutable std::mutex mutex_;
    DependencyList newer_;
    DependencyList older_;
    struct {
        TensorId first_id = 0;
        TensorId last_id = 0;
        Epoch last_epoch = 0;
        std::vector<TensorId> id_blocks;  // other threads' blocks can lie between `first_id` and `last_id`
        std::vector<TensorId> input_ids;  // sorted
    } evicted_;
    std::atomic<Epoch> latest_epoch_ = 0;
};

/// Appends to the calling thread's log.
void log_dependencies(TensorId result_id, std::span<const TensorId> input_ids);

/// The logs that were written at `min_epoch` or later, including those of threads that have exited.
std::vector<std::shared_ptr<const ThreadLog>> get_thread_logs(Epoch min_epoch);

}  // namespace xg::detail
