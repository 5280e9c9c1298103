// Under `compile`, about half the time of tracing a training step would go into its backward pass. But built-in
// derivative rules depend only on shapes and params, so the same recording after the same program always appends the
// same steps. A compiled function caches the steps that its latest backward passes appended, and replays them.
#pragma once

#include <xgrad/autodiff/backward/backward_pass.hpp>
#include <xgrad/autodiff/compile/cache_admission.hpp>
#include <xgrad/autodiff/compile/trace.hpp>

#include <mutex>

namespace xg::detail {

/// The effect of one backward pass on a trace.
struct BackwardCacheEntry {
    /// A value that the pass appended.
    struct Value {
        Layout layout;
        int base_slot;
        Trace::Role role;
        Index offset;
        Ref<Node> constant;  ///< set for a scalar that a derivative rule introduced
        bool needs_node;     ///< false if only the plan's jobs access it
    };

    AppendBuffer<Index> key;
    Program program_before;
    Program program_after;
    int first_slot;  ///< of `values`
    AppendBuffer<Value> values;
    AppendBuffer<int> gradient_slots;  ///< one per source; `no_slot` for an unused source
    Device device = Device::cpu;
};

class BackwardCache {
public:
    /// Equivalent to `run_backward`, provided that ops are being deferred to `trace` and no tape is recording.
    void run(Trace& trace, Recording& recording, BackwardRequest&& request);

private:
    static constexpr std::size_t capacity = 8;

    std::shared_ptr<const BackwardCacheEntry> find(const AppendBuffer<Index>& key, const Program& program);
    bool should_admit(const Trace& trace);

    std::mutex mutex_;
    std::array<std::shared_ptr<const BackwardCacheEntry>, capacity> entries_;  // a ring buffer
    std::size_t insertion_count_ = 0;
    CacheAdmissionPolicy<64> admission_;
};

}  // namespace xg::detail
