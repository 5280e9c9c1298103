#include <xgrad/autodiff/backend/backend.hpp>
#include <xgrad/autodiff/compile/passes/live_bytes.hpp>
#include <xgrad/autodiff/compile/passes/simplify.hpp>
#include <xgrad/autodiff/compile/plan.hpp>

#include <sstream>

namespace xg::detail {
namespace {

/// Fills in the plan's lists of slots, except for the temporaries.
void classify_slots(const Graph& graph, Plan& plan) {
    using Role = Graph::Role;
    const IndexedVector<char> is_live_base = graph.find_live_bases();
    IndexedVector<std::vector<int>> aliases(graph.values.size());
    plan.slot_count = graph.values.count();
    for (int slot = 0; slot < plan.slot_count; ++slot) {
        const Graph::Value& value = graph.values[slot];
        if (value.role == Role::input) {
            plan.inputs.push_back(slot);
            aliases[value.base_slot].push_back(slot);
        }
        if (value.role == Role::slice) plan.slices.push_back({slot, value.base_slot});
        if (value.is_live && (value.role == Role::view || value.role == Role::slice))
            plan.live_views.push_back({slot, value.base_slot});
    }
    for (int slot = 0; slot < plan.slot_count; ++slot) {
        const Graph::Value& value = graph.values[slot];
        if (value.role != Role::computed || is_live_base[slot] == 0) continue;
        plan.outputs.push_back({slot, value.overwritten_slot, {}});
        if (value.overwritten_slot != no_slot)
            plan.outputs.back().aliases = aliases[graph.get_base_slot(value.overwritten_slot)];
    }
}

}  // namespace

Plan make_plan(Graph graph, const CompileOptions& options) {
    const IndexedVector<Index> eager_usage = compute_eager_usage(graph);
    graph.eager_peak_bytes = eager_usage.empty() ? 0 : std::ranges::max(eager_usage);
    if (options.merge_duplicates) eliminate_common_subexpressions(graph, eager_usage);
    if (options.remove_dead) eliminate_dead_code(graph);
    eliminate_empty_operations(graph);
    mark_in_place_updates(graph);

    Plan plan;
    classify_slots(graph, plan);
    plan.executable = get_backend(graph.device).lower(graph, options, plan);
    plan.peak_bytes = compute_resident_bytes(graph) + plan.arena_size;
    plan.eager_peak_bytes = graph.eager_peak_bytes;
    return plan;
}

std::string describe_plan(const Plan& plan) {
    std::ostringstream text;
    text.imbue(std::locale::classic());
    text << plan.job_descriptions.size() << " jobs, " << plan.inputs.size() << " inputs, " << plan.outputs.size()
         << " outputs, " << plan.arena_size << " bytes of temporaries\n";
    for (const std::string& description : plan.job_descriptions) text << description << '\n';
    return text.str();
}

}  // namespace xg::detail
