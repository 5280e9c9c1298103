#include <xgrad/autodiff/compile/passes/live_bytes.hpp>

#include <numeric>

namespace xg::detail {
namespace {

struct MemoryProfile {
    IndexedVector<Index> live_bytes;  ///< before each operation
    IndexedVector<Index> used_bytes;  ///< during each operation
    Index peak_bytes = 0;
};

/// Simulates program order. `sizes` is indexed by base slot, and inputs are allocated before the first operation.
MemoryProfile compute_memory_profile(const Graph& graph, const IndexedVector<int>& last_uses,
                                     const IndexedVector<Index>& sizes) {
    IndexedVector<Index> freed_bytes(graph.operations.size() + 1, 0);
    Index bytes = 0;
    for (int slot = 0; slot < graph.values.count(); ++slot) {
        if (graph.values[slot].role == Graph::Role::input) bytes += sizes[slot];
        if (last_uses[slot] != no_slot) freed_bytes[last_uses[slot]] += sizes[slot];
    }
    MemoryProfile profile{IndexedVector<Index>(graph.operations.size()), IndexedVector<Index>(graph.operations.size()),
                          bytes};
    for (int index = 0; index < graph.operations.count(); ++index) {
        profile.live_bytes[index] = bytes;
        for (const int slot : graph.operations[index].outputs()) bytes += sizes[slot];
        profile.used_bytes[index] = bytes;
        profile.peak_bytes = std::max(profile.peak_bytes, bytes);
        bytes -= freed_bytes[index];
    }
    return profile;
}

}  // namespace

IndexedVector<int> find_last_uses(const Graph& graph) {
    IndexedVector<int> last_uses(graph.values.size(), no_slot);
    for (int index = 0; index < graph.operations.count(); ++index) {
        for (const int slot : graph.operations[index].operands) last_uses[graph.get_base_slot(slot)] = index;
    }
    for (const Graph::Value& value : graph.values) {
        if (value.is_live) last_uses[value.base_slot] = graph.operations.count();
    }
    return last_uses;
}

IndexedVector<Index> compute_eager_usage(const Graph& graph) {
    const IndexedVector<int> last_uses = find_last_uses(graph);
    IndexedVector<Index> sizes(graph.owned_input_bytes.begin(), graph.owned_input_bytes.end());
    for (const Graph::Operation& operation : graph.operations) {
        for (std::size_t i = 0; i < operation.outputs().size(); ++i) {
            const int slot = operation.outputs()[i];
            const bool is_in_place = get_primitive(operation.op).has_coefficients &&
                                     graph.values[operation.inputs()[i]].role == Graph::Role::input &&
                                     last_uses[slot] == graph.operations.count();
            sizes[slot] = is_in_place ? 0 : graph.values[slot].layout.bytes();
        }
    }
    return compute_memory_profile(graph, last_uses, sizes).used_bytes;
}

Index compute_resident_bytes(const Graph& graph) {
    const IndexedVector<char> is_live_base = graph.find_live_bases();
    Index bytes = std::reduce(graph.owned_input_bytes.begin(), graph.owned_input_bytes.end());
    for (int slot = 0; slot < graph.values.count(); ++slot) {
        const Graph::Value& value = graph.values[slot];
        if (is_live_base[slot] != 0 && value.role == Graph::Role::computed && value.overwritten_slot == no_slot)
            bytes += value.layout.bytes();
    }
    return bytes;
}

Index compute_arena_budget(const Graph& graph, int percent) {
    return graph.eager_peak_bytes / 100 * percent - compute_resident_bytes(graph) + negligible_bytes;
}

TemporaryBudget::TemporaryBudget(const Graph& graph)
    : graph_(graph),
      last_uses_(find_last_uses(graph)),
      temporary_bytes_(graph.values.size(), 0),
      last_groups_(graph.values.size(), no_slot) {
    for (const Graph::Operation& operation : graph.operations) {
        for (const int slot : operation.outputs()) {
            if (last_uses_[slot] < graph.operations.count()) temporary_bytes_[slot] = graph.values[slot].layout.bytes();
        }
    }
    MemoryProfile profile = compute_memory_profile(graph, last_uses_, temporary_bytes_);
    live_bytes_ = std::move(profile.live_bytes);
    constexpr int max_percent = 120;
    max_bytes_ = std::max(profile.peak_bytes + negligible_bytes, compute_arena_budget(graph, max_percent));
}

bool TemporaryBudget::allows_schedule(int begin, int end, std::span<const std::span<const int>> groups) {
    const auto for_each_operand = [&](int group, const auto& action) {
        for (const int index : groups[static_cast<std::size_t>(group)]) {
            for (const int slot : graph_.operations[index].operands) action(graph_.get_base_slot(slot));
        }
    };
    const auto group_count = static_cast<int>(groups.size());
    for (int group = 0; group < group_count; ++group)
        for_each_operand(group, [&](int slot) { last_groups_[slot] = last_uses_[slot] < end ? group : no_slot; });

    Index bytes = live_bytes_[begin];
    for (int group = 0; group < group_count; ++group) {
        for (const int index : groups[static_cast<std::size_t>(group)]) {
            for (const int slot : graph_.operations[index].outputs()) {
                // A value that only its own group reads has no buffer.
                if (last_groups_[slot] == group) {
                    last_groups_[slot] = no_slot;
                } else {
                    bytes += temporary_bytes_[slot];
                }
            }
        }
        if (bytes > max_bytes_) return false;
        for_each_operand(group, [&](int slot) {
            if (last_groups_[slot] != group) return;
            bytes -= temporary_bytes_[slot];
            last_groups_[slot] = no_slot;
        });
    }
    return true;
}

int TemporaryBudget::find_split_index(int begin, int end) const {
    const int margin = std::max((end - begin) / 4, 1);
    const int middle = std::midpoint(begin, end);
    const auto get_cost = [&](int index) { return std::pair(live_bytes_[index], std::abs(index - middle)); };
    int best_index = middle;
    for (int index = begin + margin; index <= end - margin; ++index) {
        if (get_cost(index) < get_cost(best_index)) best_index = index;
    }
    return best_index;
}

}  // namespace xg::detail
