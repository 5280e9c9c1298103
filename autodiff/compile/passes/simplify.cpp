#include <xgrad/autodiff/compile/passes/live_bytes.hpp>
#include <xgrad/autodiff/compile/passes/range_max.hpp>
#include <xgrad/autodiff/compile/passes/simplify.hpp>

namespace xg::detail {
namespace {

/// Finds an earlier operation with the same op, params, inputs and output layout.
class DuplicateFinder {
public:
    explicit DuplicateFinder(const Graph& graph) : graph_(graph), indices_(graph.operations.size()) {}

    /// Returns the index of the first such operation, which is `index` itself if it is new. The result may be replaced
    /// through the reference, which is valid until the next call.
    int& find_or_add(int index) {
        const Graph::Operation& operation = graph_.operations[index];
        // Operations with equal hashes but different contents take successive keys.
        for (std::uint64_t key = compute_hash(operation) | 1U;; key += 2) {
            const int entry = indices_.find_or_add(key, originals_.count());
            if (entry == originals_.count()) return originals_.emplace_back(index);
            if (is_equivalent(graph_.operations[originals_[entry]], operation)) return originals_[entry];
        }
    }

private:
    const Layout& get_output_layout(const Graph::Operation& operation) const {
        return graph_.values[operation.outputs().front()].layout;
    }

    std::uint64_t compute_hash(const Graph::Operation& operation) const {
        auto hash = static_cast<std::uint64_t>(operation.op);
        const auto add_word = [&](auto word) { hash = hash_combine(hash, static_cast<std::uint64_t>(word)); };
        add_word(operation.fence_count);
        std::ranges::for_each(operation.params.words(), add_word);
        std::ranges::for_each(get_output_layout(operation).shape, add_word);
        for (const int slot : operation.inputs()) {
            add_word(graph_.get_address_slot(slot));
            std::ranges::for_each(graph_.values[slot].layout.strides, add_word);
        }
        return hash;
    }

    bool is_equivalent(const Graph::Operation& a, const Graph::Operation& b) const {
        const auto is_same_input = [&](int a_slot, int b_slot) {
            return graph_.get_address_slot(a_slot) == graph_.get_address_slot(b_slot) &&
                   graph_.values[a_slot].layout == graph_.values[b_slot].layout;
        };
        return a.op == b.op && a.fence_count == b.fence_count &&
               std::ranges::equal(a.params.words(), b.params.words()) && get_output_layout(a) == get_output_layout(b) &&
               std::ranges::equal(a.inputs(), b.inputs(), is_same_input);
    }

    const Graph& graph_;
    SlotMap indices_;  // from a key to an index into `originals_`
    IndexedVector<int> originals_;
};

}  // namespace

void eliminate_common_subexpressions(Graph& graph, const IndexedVector<Index>& eager_usage) {
    // A view's base may itself have become a view of an earlier output.
    const auto resolve_base = [&](Graph::Value& value) { value.base_slot = graph.get_base_slot(value.base_slot); };
    IndexedVector<int> last_uses = find_last_uses(graph);
    RangeMaxTree usage(eager_usage);
    const Index max_bytes = graph.eager_peak_bytes + graph.eager_peak_bytes / 8 + negligible_bytes;
    DuplicateFinder finder(graph);
    for (int index = 0; index < graph.operations.count(); ++index) {
        const Graph::Operation& operation = graph.operations[index];
        for (const int slot : operation.inputs()) resolve_base(graph.values[slot]);
        if (get_primitive(operation.op).has_coefficients) continue;
        int& original_index = finder.find_or_add(index);
        if (original_index == index) continue;
        const int original_slot = graph.operations[original_index].outputs().front();
        Graph::Value& output = graph.values[operation.outputs().front()];
        // The original must stay alive from its last use up to the duplicate.
        const int gap_begin = last_uses[original_slot] + 1;
        if (gap_begin < index && usage.find_max(gap_begin, index) + output.layout.bytes() > max_bytes) {
            original_index = index;
            continue;
        }
        usage.add_to_range(gap_begin, index, output.layout.bytes());
        last_uses[original_slot] = std::max(last_uses[original_slot], last_uses[output.base_slot]);
        output.base_slot = original_slot;
        output.role = Graph::Role::view;
    }
    std::erase_if(graph.operations, [&](const Graph::Operation& operation) {
        return graph.values[operation.outputs().front()].role == Graph::Role::view;
    });
    for (Graph::Value& value : graph.values) resolve_base(value);
}

void eliminate_dead_code(Graph& graph) {
    IndexedVector<char> is_needed = graph.find_live_bases();
    const auto is_dead = [&](const Graph::Operation& operation) {
        return std::ranges::none_of(operation.outputs(), [&](int slot) { return is_needed[slot] != 0; });
    };
    for (auto operation = graph.operations.rbegin(); operation != graph.operations.rend(); ++operation) {
        if (is_dead(*operation)) continue;
        for (const int slot : operation->inputs()) is_needed[graph.get_base_slot(slot)] = 1;
    }
    std::erase_if(graph.operations, is_dead);
}

void eliminate_empty_operations(Graph& graph) {
    std::erase_if(graph.operations, [&](const Graph::Operation& operation) {
        return graph.values[operation.outputs().front()].layout.element_count == 0;
    });
}

void mark_in_place_updates(Graph& graph) {
    const IndexedVector<char> is_live_base = graph.find_live_bases();
    IndexedVector<int> remaining_reads(graph.values.size(), 0);
    for (const Graph::Operation& operation : graph.operations) {
        for (const int slot : operation.inputs()) ++remaining_reads[graph.get_base_slot(slot)];
    }
    for (const Graph::Operation& operation : graph.operations) {
        const bool is_update = get_primitive(operation.op).has_coefficients;
        for (std::size_t i = 0; is_update && i < operation.outputs().size(); ++i) {
            const Graph::Value& old_state = graph.values[operation.inputs()[i]];
            const int output_slot = operation.outputs()[i];
            if (old_state.role == Graph::Role::input && old_state.layout.contiguous &&
                remaining_reads[old_state.base_slot] == 1 && is_live_base[output_slot] != 0) {
                graph.values[output_slot].overwritten_slot = operation.inputs()[i];
            }
        }
        for (const int slot : operation.inputs()) --remaining_reads[graph.get_base_slot(slot)];
    }
}

}  // namespace xg::detail
