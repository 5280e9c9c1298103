// Groups operations into fused loops or kernels, within the limits that a backend sets.
//
// Each group has a level. A dependency that holds tile by tile may stay within a group; any other must go up a level,
// so the groups cannot form a cycle. Each operation first merges with its producers at the lowest possible level. Then
// each group rises as far as its consumers allow, and merges with them if it can.
//
// Fusion and reordering extend lifetimes: one loop for a running sum needs all its terms at once. So a range of
// operations that exceeds the memory budget is split in two, and each part is fused and scheduled separately.
#pragma once

#include <xgrad/autodiff/compile/passes/live_bytes.hpp>

#include <queue>

namespace xg::detail {

/// A backend's description of one operation.
template <class Constraints>
struct FusionInfo {
    /// What the operation requires of its group. Empty if it must run alone.
    std::optional<Constraints> constraints;
    /// Whether a tile of its output is final as soon as it has run on that tile.
    bool completes_tiles = false;
    /// Bit `i` is set if it reads input `i` only within the current tile.
    unsigned same_tile_inputs = 0;
};

template <class Constraints>
struct ScheduledGroup {
    std::vector<int> operations;  ///< any matmul first, and the rest in program order
    std::optional<Constraints> constraints;
    int depth;  ///< greater than that of each group that must run before it
};

/// `Policy` gives a backend's fusion limits:
/// - `policy.analyze(index, producers)` returns the FusionInfo of each operation, in order. For each input,
///   `producers` has the operation that could supply it tile by tile, or `no_slot`.
/// - `Policy::Constraints` has `merge(other)`, which returns the constraints of a combined group if there are any, and
///   `get_priority()`. Constraints are merged in order of decreasing priority.
template <class Policy>
class FusionPass {
public:
    using Constraints = Policy::Constraints;
    using Schedule = std::vector<ScheduledGroup<Constraints>>;

    FusionPass(const Graph& graph, Policy policy)
        : graph_(graph),
          policy_(std::move(policy)),
          producers_(graph.find_producers()),
          readers_(graph.values.size()),
          nodes_(graph.operations.size()),
          budget_(graph) {
        for (int operation = 0; operation < nodes_.count(); ++operation) add_dependencies(operation);
    }

    /// The groups in a valid order that is close to program order.
    Schedule schedule() {
        Schedule groups;
        if (!nodes_.empty()) append_range_schedule(0, nodes_.count(), 0, groups);
        return groups;
    }

private:
    struct Edge {
        int operation;
        bool is_tilewise;
    };

    /// An operation in a union-find forest. A group is identified by its root, and only the root's fields from `level`
    /// on are valid.
    struct OperationNode {
        std::vector<Edge> producers;
        std::vector<Edge> consumers;
        FusionInfo<Constraints> info;
        int parent = 0;
        int level = 0;
        int depth = 0;
        int dependency_count = 0;
        std::optional<Constraints> constraints;
        std::vector<int> members;
    };

    /// Appends the groups of the operations in [begin, end), at `min_depth` or deeper. Returns the next unused depth.
    int append_range_schedule(int begin, int end, int min_depth, Schedule& schedule) {
        begin_ = begin;
        end_ = end;
        form_groups();
        const std::vector<int> groups = sort_groups(min_depth);
        std::vector<std::span<const int>> members;
        members.reserve(groups.size());
        for (const int group : groups) members.emplace_back(nodes_[group].members);
        if (end - begin > 1 && !budget_.allows_schedule(begin, end, members)) {
            const int middle = budget_.find_split_index(begin, end);
            return append_range_schedule(middle, end, append_range_schedule(begin, middle, min_depth, schedule),
                                         schedule);
        }
        int max_depth = min_depth;
        for (const int group : groups)
            max_depth = std::max(max_depth, schedule.emplace_back(take_scheduled_group(group)).depth);
        return max_depth + 1;
    }

    void form_groups() {
        for (int operation = begin_; operation < end_; ++operation) {
            OperationNode& node = nodes_[operation];
            node.parent = operation;
            node.level = node.dependency_count = 0;
            node.constraints = node.info.constraints;
            node.members = {operation};
            merge_with_producers(operation);
        }
        std::vector<int> groups = list_groups();
        std::ranges::stable_sort(groups, std::greater(), [&](int group) { return nodes_[group].level; });
        for (const int group : groups) merge_with_consumers(group);
    }

    /// A topological order, in which the ready group with the earliest operation comes first. Sets each `depth`.
    std::vector<int> sort_groups(int min_depth) {
        const std::vector<int> roots = list_groups();
        for (const int group : roots) {
            nodes_[group].depth = min_depth;
            for_each_consumer(group, [&](int consumer, bool) { ++nodes_[consumer].dependency_count; });
        }
        std::priority_queue<std::pair<int, int>, std::vector<std::pair<int, int>>, std::greater<>> ready;
        const auto enqueue = [&](int group) { ready.emplace(std::ranges::min(nodes_[group].members), group); };
        for (const int group : roots) {
            if (nodes_[group].dependency_count == 0) enqueue(group);
        }
        std::vector<int> groups;
        while (!ready.empty()) {
            const int group = groups.emplace_back(ready.top().second);
            ready.pop();
            for_each_consumer(group, [&](int consumer, bool) {
                nodes_[consumer].depth = std::max(nodes_[consumer].depth, nodes_[group].depth + 1);
                if (--nodes_[consumer].dependency_count == 0) enqueue(consumer);
            });
        }
        return groups;
    }

    int find_group(int operation) {
        int& parent = nodes_[operation].parent;
        while (nodes_[parent].parent != parent) parent = nodes_[parent].parent;
        return parent;
    }

    std::vector<int> list_groups() {
        std::vector<int> roots;
        for (int operation = begin_; operation < end_; ++operation) {
            if (find_group(operation) == operation) roots.push_back(operation);
        }
        return roots;
    }

    template <class Action>
    void for_each_consumer(int group, Action action) {
        for (const int member : nodes_[group].members) {
            for (const Edge& edge : nodes_[member].consumers) {
                if (edge.operation >= end_) break;  // the consumers are in program order
                if (const int consumer = find_group(edge.operation); consumer != group)
                    action(consumer, edge.is_tilewise);
            }
        }
    }

    void add_edge(int producer, int consumer, bool is_tilewise) {
        nodes_[producer].consumers.push_back({consumer, is_tilewise});
        nodes_[consumer].producers.push_back({producer, is_tilewise});
    }

    void add_dependencies(int index) {
        const Graph::Operation& operation = graph_.operations[index];
        std::vector<int> tile_producers;
        for (const int slot : operation.inputs()) {
            const int producer = producers_[graph_.get_base_slot(slot)];
            const bool may_fuse = producer != no_slot && nodes_[producer].info.completes_tiles &&
                                  graph_.values[slot].role != Graph::Role::slice &&
                                  graph_.operations[producer].fence_count == operation.fence_count;
            tile_producers.push_back(may_fuse ? producer : no_slot);
        }
        const FusionInfo<Constraints>& info = nodes_[index].info = policy_.analyze(index, tile_producers);

        // An in-place update runs after every other reader of the memory that it overwrites.
        for (const int slot : operation.outputs()) {
            const int overwritten_slot = graph_.values[slot].overwritten_slot;
            if (overwritten_slot == no_slot) continue;
            for (const int reader : readers_[graph_.get_base_slot(overwritten_slot)]) add_edge(reader, index, false);
        }
        for (std::size_t i = 0; i < operation.input_count; ++i) {
            const int base_slot = graph_.get_base_slot(operation.operands[i]);
            readers_[base_slot].push_back(index);
            if (const int producer = producers_[base_slot]; producer != no_slot)
                add_edge(producer, index, info.constraints && ((info.same_tile_inputs >> i) & 1U) != 0);
        }
    }

    /// Merges `group` with `others`, which are all at one level, if their constraints are compatible.
    bool try_merge(int group, std::vector<int> others) {
        std::ranges::sort(others);
        others.erase(std::unique(others.begin(), others.end()), others.end());
        others.push_back(group);
        std::ranges::stable_sort(others, std::greater(), [&](int other) {
            return nodes_[other].constraints ? nodes_[other].constraints->get_priority() : 0;
        });
        std::optional<Constraints> merged = nodes_[others.front()].constraints;
        for (auto other = others.begin() + 1; other != others.end() && merged; ++other) {
            const std::optional<Constraints>& next = nodes_[*other].constraints;
            merged = next ? merged->merge(*next) : std::nullopt;
        }
        if (!merged) return false;

        const int root = std::ranges::max(others, {}, [&](int other) { return nodes_[other].members.size(); });
        for (const int other : others) {
            if (other == root) continue;
            nodes_[other].parent = root;
            nodes_[root].level = std::max(nodes_[root].level, nodes_[other].level);
            nodes_[root].members.append_range(nodes_[other].members);
        }
        nodes_[root].constraints = merged;
        return true;
    }

    void merge_with_producers(int operation) {
        int& level = nodes_[operation].level;
        for (const Edge& edge : nodes_[operation].producers) {
            if (edge.operation < begin_) continue;
            level = std::max(level, nodes_[find_group(edge.operation)].level + (edge.is_tilewise ? 0 : 1));
        }
        std::vector<int> same_level;
        for (const Edge& edge : nodes_[operation].producers) {
            if (edge.operation < begin_) continue;
            if (const int group = find_group(edge.operation); nodes_[group].level == level) same_level.push_back(group);
        }
        if (!same_level.empty() && !try_merge(operation, same_level)) ++level;
    }

    void merge_with_consumers(int group) {
        int level = nodes_.count();
        for_each_consumer(group, [&](int consumer, bool is_tilewise) {
            level = std::min(level, nodes_[consumer].level - (is_tilewise ? 0 : 1));
        });
        std::vector<int> same_level;
        for_each_consumer(group, [&](int consumer, bool) {
            if (nodes_[consumer].level == level) same_level.push_back(consumer);
        });
        if (same_level.empty() || !try_merge(group, same_level))
            nodes_[group].level = same_level.empty() ? level : level - 1;
    }

    ScheduledGroup<Constraints> take_scheduled_group(int root) {
        ScheduledGroup<Constraints> group{std::move(nodes_[root].members), nodes_[root].constraints,
                                          nodes_[root].depth};
        std::ranges::sort(group.operations, {}, [&](int operation) {
            return std::pair(get_primitive(graph_.operations[operation].op).kind != PrimitiveKind::matmul, operation);
        });
        return group;
    }

    const Graph& graph_;
    Policy policy_;
    IndexedVector<int> producers_;
    IndexedVector<std::vector<int>> readers_;  // the operations added so far, by base slot
    IndexedVector<OperationNode> nodes_;
    TemporaryBudget budget_;
    int begin_ = 0;  // the range of operations that is being scheduled
    int end_ = 0;
};

}  // namespace xg::detail
