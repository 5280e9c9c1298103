// Estimates of the memory that a graph needs, by which the passes keep a plan's peak close to that of eager execution.
#pragma once

#include <xgrad/autodiff/compile/graph.hpp>

namespace xg::detail {

/// Any plan may exceed its eager peak by this much, so that small plans are optimized only for speed.
inline constexpr Index negligible_bytes = 1 << 18;

/// For each base slot, the index of the last operation that accesses it: the operation count if it is live, and
/// `no_slot` if none does.
IndexedVector<int> find_last_uses(const Graph& graph);

/// For each operation, the size of the computed values and of the inputs that only the trace owns, if the operations
/// run one by one and each value is freed after its last use.
IndexedVector<Index> compute_eager_usage(const Graph& graph);

/// The size of the values that exist throughout a plan's run: its new outputs, and the inputs that only the trace owns.
Index compute_resident_bytes(const Graph& graph);

/// The size of the arena at which a plan's peak is `percent` of `graph.eager_peak_bytes`. It may be negative.
Index compute_arena_budget(const Graph& graph, int percent);

/// Checks the temporaries of fused and reordered ranges of operations against a budget. Program order without fusion
/// always meets the budget.
class TemporaryBudget {
public:
    explicit TemporaryBudget(const Graph& graph);

    /// Whether the operations in [begin, end) meet the budget if `groups`, which partition them, run in order.
    bool allows_schedule(int begin, int end, std::span<const std::span<const int>> groups);
    /// The index near the middle of [begin, end) before which the fewest bytes are live. Requires two operations.
    int find_split_index(int begin, int end) const;

private:
    const Graph& graph_;
    IndexedVector<int> last_uses_;
    IndexedVector<Index> temporary_bytes_;  // by slot; zero for a value that is not a temporary
    IndexedVector<Index> live_bytes_;       // before each operation, in program order
    IndexedVector<int> last_groups_;        // by slot; working memory of `allows_schedule`
    Index max_bytes_ = 0;
};

}  // namespace xg::detail
