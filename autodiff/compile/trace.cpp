#include <xgrad/autodiff/compile/plan_cache.hpp>
#include <xgrad/autodiff/compile/trace.hpp>
#include <xgrad/autodiff/support/error.hpp>

namespace xg::detail {
namespace {

/// The `Node::pending` of a node that nothing can compute any more. It is never dereferenced.
const Trace* get_discarded_marker() {
    static const int marker = 0;
    return reinterpret_cast<const Trace*>(&marker);
}

}  // namespace

template <class Function>
auto Trace::run_with_rollback(const Function& function) {
    try {
        return function();
    } catch (const std::bad_alloc&) {
        rollback();
        throw;
    }
}

void Trace::encode_layout(int slot) {
    const Value& value = (*this)[slot];
    const Layout& layout = value.node->layout;
    const int rank = layout.shape.size();
    const Index flags = Index{rank} << 8 | static_cast<Index>(layout.device) << 7 |
                        static_cast<Index>(layout.dtype) << 4 | static_cast<Index>(value.role) << 1 |
                        (layout.contiguous ? 1 : 0);
    Index* const words = program_.layouts.extend(1 + (layout.contiguous ? rank : 2 * rank));
    words[0] = Index{slot} << 40 | Index{value.base_slot} << 12 | flags;
    layout.shape.copy_to(words + 1);
    if (!layout.contiguous) layout.strides.copy_to(words + 1 + rank);
}

int Trace::add_input(const Ref<Node>& node) {
    const int slot = size();
    int base_slot = slot;
    if (!node->storage.unique()) {
        // Shared storage is rare, so the storages of earlier inputs are indexed only on demand.
        for (; indexed_slot_count_ < slot; ++indexed_slot_count_) {
            const Value& earlier = (*this)[indexed_slot_count_];
            if (earlier.role == Role::input && earlier.node->storage)
                input_slots_.find_or_add(make_key(earlier.node->storage.get()), earlier.base_slot);
        }
        base_slot = input_slots_.find_or_add(make_key(node->storage.get()), slot);
    }
    if (base_slot == slot) {
        input_bytes_ += get_storage_bytes(*node);
        if (input_bytes_ >= input_bytes_limit_) value_limit_ = 0;
    }
    values_.emplace_back(node, base_slot, Role::input);
    encode_layout(slot);
    return slot;
}

int Trace::find_or_add(const Ref<Node>& node) {
    const Trace* const owner = node->pending.load(std::memory_order_acquire);
    if (owner == this) return node->slot;
    if (owner != nullptr) fail_foreign_node(*node);
    return run_with_rollback([&] {
        const int slot = input_slots_.find_or_add(make_key(node.get()), size());
        return slot == size() ? add_input(node) : slot;
    });
}

int Trace::add_pending(const Ref<Node>& node, int base_slot, Role role) {
    node->slot = size();
    values_.emplace_back(node.copy_unshared(), base_slot, role);
    node->pending.store(this, std::memory_order_relaxed);
    return node->slot;
}

void Trace::add(Op op, const PackedParams& params, std::span<const Ref<Node>* const> inputs,
                std::span<const Ref<Node>> outputs) {
    run_with_rollback([&] {
        const auto first_operand = static_cast<int>(program_.operands.size());
        int* operand = program_.operands.extend(std::ssize(inputs));
        for (const Ref<Node>* input : inputs) *operand++ = find_or_add(*input);
        // Field by field: copying a temporary that was just written would stall on store forwarding.
        Program::Step& step = program_.steps.emplace_back();
        step.op = op;
        step.output_count = static_cast<std::uint16_t>(outputs.size());
        step.first_operand = first_operand;
        step.input_count = static_cast<int>(inputs.size());
        step.first_output = size();
        const bool is_elementwise = get_primitive(op).kind == PrimitiveKind::elementwise;
        if (!is_elementwise) step.params = params;
        for (const Ref<Node>& output : outputs) {
            const int slot = add_pending(output, size(), Role::computed);
            // The operands of an elementwise op determine its output's layout, except for the dtype of a copy.
            if (!is_elementwise || inputs.size() == 1) encode_layout(slot);
        }
    });
}

void Trace::add_view(const Ref<Node>& view, const Node& base, Index offset, bool is_slice) {
    const Value& source = (*this)[base.slot];
    view->offset = base.offset + offset;
    const Role role = is_slice || source.role == Role::slice ? Role::slice : Role::view;
    run_with_rollback([&] { encode_layout(add_pending(view, source.base_slot, role)); });
}

void Trace::add_write(const Ref<VariableCell>& cell) {
    // A pending value cannot be restored, and an earlier write has saved the value that preceded it.
    if (cell->value->pending.load(std::memory_order_acquire) != nullptr) return;
    run_with_rollback([&] { writes_.emplace_back(cell, find_or_add(cell->value)); });
}

void Trace::add_placeholder(const Ref<Node>& node) { encode_layout(add_pending(node, size(), Role::input)); }

bool Trace::add_index_check(std::string_view function_name, std::string_view description, const Node& indices,
                            Index size) {
    if (!is_pending(indices)) return false;
    const int base_slot = (*this)[indices.slot].base_slot;
    if ((*this)[base_slot].role != Role::input) return false;
    index_checks_.push_back(
        {std::string(function_name), std::string(description), indices.layout, base_slot, indices.offset, size});
    return true;
}

void Trace::make_replayed_node(const BackwardCacheEntry& entry, int slot) {
    const BackwardCacheEntry::Value& value = entry.values[static_cast<std::size_t>(slot - entry.first_slot)];
    Node& node = *((*this)[slot].node = make_node(value.layout));
    node.slot = slot;
    node.offset = value.offset;
    node.pending.store(this, std::memory_order_relaxed);
}

void Trace::replay(std::shared_ptr<const BackwardCacheEntry> entry) {
    const auto append_suffix = []<class T>(AppendBuffer<T>& prefix, const AppendBuffer<T>& all) {
        prefix.append(std::span(all).subspan(prefix.size()));
    };
    run_with_rollback([&] {
        const BackwardCacheEntry& cached = *replayed_entries_.emplace_back(std::move(entry));
        device_ = cached.device;
        append_suffix(program_.steps, cached.program_after.steps);
        append_suffix(program_.operands, cached.program_after.operands);
        append_suffix(program_.layouts, cached.program_after.layouts);
        for (const BackwardCacheEntry::Value& value : cached.values) {
            values_.emplace_back(value.constant, value.base_slot, value.role);
            if (value.needs_node && !value.constant) make_replayed_node(cached, size() - 1);
        }
    });
}

void Trace::make_all_nodes() {
    for (const std::shared_ptr<const BackwardCacheEntry>& entry : replayed_entries_) {
        for (int slot = entry->first_slot; slot < entry->first_slot + std::ssize(entry->values); ++slot) {
            if (!(*this)[slot].node) make_replayed_node(*entry, slot);
        }
    }
}

bool Trace::switch_device(Device device) {
    if (device == Device::cpu) {
        mark_bypassed();
        return false;
    }
    if (!program_.steps.empty()) flush();
    device_ = device;
    return true;
}

bool Trace::flush() {
    bool is_cache_hit = false;
    try {
        for (int slot = 0; slot < size(); ++slot) {
            const Value& value = (*this)[slot];
            if (value.role != Role::input && value.node && !value.node.unique()) program_.live_slots.emplace_back(slot);
        }
        if (!program_.steps.empty()) is_cache_hit = cache_->run(*this);
    } catch (...) {
        rollback();
        throw;
    }
    for (const int slot : program_.live_slots) (*this)[slot].node->pending.store(nullptr, std::memory_order_release);
    clear();
    return is_cache_hit;
}

void Trace::rollback() {
    for (std::size_t i = writes_.size(); i-- > 0;) writes_[i].cell->value = (*this)[writes_[i].old_value_slot].node;
    for (const Value& value : values_) {
        if (value.node && value.node->pending.load() == this) value.node->pending.store(get_discarded_marker());
    }
    clear();
}

void Trace::clear() {
    ++generation_;
    device_ = Device::cpu;
    indexed_slot_count_ = 0;
    input_bytes_ = 0;
    input_bytes_limit_ = SplitPolicy::min_owned_host_bytes;
    replayed_entries_.clear();
    writes_.clear();
    values_.clear();
    program_.clear();
    input_slots_.clear();
}

// The hooks of runtime/hooks.hpp. They are defined here so that the members above are inlined into them.

bool prepare_trace(Trace& trace, Device device) { return trace.prepare(device); }

[[gnu::flatten]] void append_instruction(Trace& trace, Op op, const PackedParams& params,
                                         std::span<const Ref<Node>* const> inputs, std::span<const Ref<Node>> outputs) {
    trace.add(op, params, inputs, outputs);
}

void append_view(Trace& trace, const Ref<Node>& view, const Node& base, Index offset, bool is_slice) {
    trace.add_view(view, base, offset, is_slice);
}

[[gnu::flatten]] void append_variable_write(Trace& trace, const Ref<VariableCell>& cell) { trace.add_write(cell); }

void append_fence(Trace& trace) { trace.add_fence(); }

bool defer_index_check(Trace& trace, std::string_view function_name, std::string_view description, const Node& indices,
                       Index size) {
    return trace.add_index_check(function_name, description, indices, size);
}

void mark_trace_bypassed(Trace& trace) { trace.mark_bypassed(); }
void flush_trace(Trace& trace) { trace.flush_for_read(); }
void rollback_trace(Trace& trace) { trace.rollback(); }

void fail_foreign_node(const Node& node) {
    if (node.pending.load() == get_discarded_marker()) {
        fail("Tensor", "this tensor of shape ", node.layout.shape, " has no value: it was made inside freeze, or in a ",
             "compiled call that ran out of memory");
    }
    fail("Tensor", "this tensor of shape ", node.layout.shape, " is still pending in another thread's compiled call");
}

}  // namespace xg::detail
