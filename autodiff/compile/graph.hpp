#pragma once

#include <xgrad/autodiff/compile/trace.hpp>
#include <xgrad/autodiff/ir/call.hpp>
#include <xgrad/autodiff/support/indexed_vector.hpp>

namespace xg::detail {

/// A trace in the form that the compiler's passes work on. Values keep their slots.
struct Graph {
    using Role = Trace::Role;

    struct Value {
        Layout layout;
        int base_slot;
        Role role;
        bool is_live = false;  ///< referenced from outside the trace
        /// For the output of an update, the input whose memory it may reuse.
        int overwritten_slot = no_slot;
        /// For an input of a `cat` that is computed in place: the value that contains it, and its offset in bytes.
        int parent_slot = no_slot;
        Index offset = 0;
    };

    struct Operation {
        std::span<const int> inputs() const { return std::span(operands).first(input_count); }
        std::span<const int> outputs() const { return std::span(operands).subspan(input_count); }

        Op op;
        PackedParams params;
        std::vector<int> operands;  ///< the slots of the inputs, followed by those of the outputs
        std::size_t input_count;
        int fence_count;  ///< the number of fences before it
    };

    explicit Graph(const Trace& trace);

    int get_base_slot(int slot) const { return values[slot].base_slot; }
    /// The slot that owns the memory of `slot`.
    int get_storage_slot(int slot) const {
        const int parent_slot = values[get_base_slot(slot)].parent_slot;
        return parent_slot != no_slot ? parent_slot : get_base_slot(slot);
    }
    /// The canonical slot among those that have the same address as `slot` on every run.
    int get_address_slot(int slot) const { return values[slot].role == Role::view ? get_base_slot(slot) : slot; }
    /// For each slot, the index of the operation that computes it, or `no_slot`.
    IndexedVector<int> find_producers() const;
    /// For each slot, whether it or a view of it is live.
    IndexedVector<char> find_live_bases() const;

    Device device;
    IndexedVector<Value> values;
    IndexedVector<Operation> operations;
    PoolVector<Index> owned_input_bytes;  ///< see `Trace::find_owned_input_bytes`
    Index eager_peak_bytes = 0;           ///< of the operations as they were traced; `make_plan` sets it
};

/// An operation as a `KernelCall` with layouts but no addresses, from which a backend chooses kernels.
class UnboundCall : public KernelCall {
public:
    UnboundCall(const Graph& graph, const Graph::Operation& operation);
    UnboundCall(const UnboundCall&) = delete;
    UnboundCall& operator=(const UnboundCall&) = delete;

private:
    std::vector<ArrayView> views_;
};

}  // namespace xg::detail
