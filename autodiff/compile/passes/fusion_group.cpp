#include <xgrad/autodiff/compile/passes/fusion_group.hpp>

#include <sstream>

namespace xg::detail {

std::string describe_group(const Graph& graph, const FusionGroup& group) {
    std::ostringstream text;
    const Layout& first = graph.values[graph.operations[group.operations.front()].outputs().front()].layout;
    text << first.dtype << ' ' << first.shape << ':';
    for (const int index : group.operations) text << ' ' << get_primitive(graph.operations[index].op).name;
    return text.str();
}

IndexedVector<char> find_local_values(const Graph& graph, const IndexedVector<FusionGroup>& groups) {
    const IndexedVector<char> is_live_base = graph.find_live_bases();
    IndexedVector<char> is_local(graph.values.size(), 0);
    IndexedVector<int> only_group(graph.values.size(), no_slot);  // reset when a second group accesses the value
    for (int group = 0; group < groups.count(); ++group) {
        for (const int index : groups[group].operations) {
            const Graph::Operation& operation = graph.operations[index];
            for (const int slot : operation.outputs()) only_group[slot] = group;
            for (const int slot : operation.inputs()) {
                const int base_slot = graph.get_base_slot(slot);
                if (only_group[base_slot] != group) only_group[base_slot] = no_slot;
                is_local[base_slot] = static_cast<char>(only_group[base_slot] == group && is_live_base[base_slot] == 0);
            }
        }
    }
    return is_local;
}

}  // namespace xg::detail
