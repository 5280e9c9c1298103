#pragma once

#include <xgrad/autodiff/compile/backward_cache.hpp>
#include <xgrad/autodiff/compile/cache_admission.hpp>
#include <xgrad/autodiff/compile/plan.hpp>

#include <mutex>

namespace xg::detail {

/// The plans of one compiled function, or of one call site of `run_fused`. Eviction is least recently used.
class PlanCache {
public:
    /// `run_fused` is called only on large tensors, where a plan pays off at once, so its admission is not limited.
    enum class Client : std::uint8_t { compile, auto_fusion };

    PlanCache(const CompileOptions& options, Client client) : options_(options), client_(client) {}

    /// Runs `trace` through its plan if it has or is granted one, and otherwise through the interpreter.
    /// Returns whether the cache already had a plan for it.
    bool run(Trace& trace);

    /// Makes the programs that have missed so far count as new.
    void clear_miss_history();

    Client client() const { return client_; }
    /// Whether the latest call was long, in the sense of `SplitPolicy`.
    bool has_long_calls() const { return has_long_calls_.load(std::memory_order_relaxed); }
    void set_has_long_calls(bool value) { has_long_calls_.store(value, std::memory_order_relaxed); }

    BackwardCache& backward_cache() { return backward_cache_; }
    CompileStats get_stats() const;
    std::string describe_latest_plan() const;

private:
    static constexpr std::size_t capacity = 64;

    struct Entry {
        Program program;
        std::size_t hash;
        std::shared_ptr<const Plan> plan;
    };

    struct Lookup {
        std::shared_ptr<const Plan> plan;  ///< null if the program is not cached and not admitted
        bool is_hit = false;
    };

    Lookup find_or_make_plan(Trace& trace);
    bool exceeds_memory_limit(const Plan& plan, const Trace& trace) const;

    CompileOptions options_;
    Client client_;
    std::atomic<bool> has_long_calls_ = false;
    mutable std::mutex mutex_;
    std::vector<Entry> entries_;                         // the most recently used first
    std::array<std::size_t, capacity> missed_hashes_{};  // a ring buffer
    CacheAdmissionPolicy<128> admission_;
    CompileStats stats_;
    BackwardCache backward_cache_;
};

}  // namespace xg::detail
