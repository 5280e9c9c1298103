#include <xgrad/autodiff/backward/thread_log.hpp>
#include <xgrad/autodiff/compile/backward_cache.hpp>
#include <xgrad/autodiff/compile/plan_cache.hpp>
#include <xgrad/autodiff/primitives/copy.hpp>

namespace xg::detail {
namespace {

/// Appends everything that a backward pass depends on to `key`, in a form that repeats between calls.
/// Returns false if the pass may depend on more: a custom rule, or a saved value that is not in the trace.
[[gnu::flatten]] bool build_backward_key(const Trace& trace, const Recording& recording, const BackwardRequest& request,
                                         AppendBuffer<Index>& key) {
    const std::span<const TensorId> source_ids = request.source_ids;
    SlotMap source_indices(source_ids.size());
    // Ids made since the tape opened count from the tape's id. Of older ids, only the sources are distinguished.
    const auto normalize_id = [&](TensorId id) {
        if (id > recording.id() && id < thread_state.next_tensor_id) return static_cast<Index>(id - recording.id());
        return Index{-2} - source_indices.find(id);
    };
    for (std::size_t i = 0; i < source_ids.size(); ++i) source_indices.find_or_add(source_ids[i], static_cast<int>(i));
    key.emplace_back(std::ssize(source_ids));
    key.emplace_back(std::ssize(recording.entries()));
    key.emplace_back(normalize_id(request.result.id()));
    for (const TensorId source_id : source_ids) key.emplace_back(normalize_id(source_id));

    bool are_all_traced = true;
    const auto append_value = [&](const RecordedValue& value) {
        const int slot = value.tensor.defined() ? trace.find(value.tensor.node()) : 0;
        are_all_traced &= slot != no_slot;
        Index* const words = key.extend(2);
        words[0] = normalize_id(value.id());
        words[1] = Index{slot} << 32 | value.shape_offset;
    };
    for (const Recording::Entry& entry : recording.entries()) {
        if (entry.is_custom()) return false;
        Index* const words = key.extend(4);
        words[0] = Index{entry.input_count} << 32 | static_cast<Index>(entry.device) << 24 |
                   static_cast<Index>(entry.dtype) << 16 | static_cast<Index>(entry.op);
        std::ranges::copy(entry.params.words(), words + 1);
        append_value(entry.result);
        for (const RecordedValue& input : recording.get_inputs(entry)) append_value(input);
    }
    key.append(recording.shape_pool());
    return are_all_traced;
}

/// Stores in `entry` what a backward pass has just appended. Returns false if that refers to this call's tensors.
bool capture_backward_pass(BackwardCacheEntry& entry, const Trace& trace, std::span<const Tensor> gradients) {
    using Role = Trace::Role;
    entry.program_after = trace.program();
    entry.device = trace.device();
    for (int slot = entry.first_slot; slot < trace.size(); ++slot) {
        const auto& [node, base_slot, role] = trace[slot];
        if (role == Role::input && !node->storage.unique()) return false;  // such as a view of a weight
        entry.values.emplace_back(node->layout, base_slot, role, node->offset, role == Role::input ? node : Ref<Node>(),
                                  role == Role::slice);
    }
    for (const Tensor& gradient : gradients) {
        const int slot = entry.gradient_slots.emplace_back(gradient.defined() ? trace.find(gradient.node()) : no_slot);
        if (gradient.defined() && slot == no_slot) return false;
        for (const int needed_slot : {slot, slot == no_slot ? no_slot : trace[slot].base_slot}) {
            if (needed_slot >= entry.first_slot)
                entry.values[static_cast<std::size_t>(needed_slot - entry.first_slot)].needs_node = true;
        }
    }
    return true;
}

}  // namespace

std::shared_ptr<const BackwardCacheEntry> BackwardCache::find(const AppendBuffer<Index>& key, const Program& program) {
    const std::lock_guard lock(mutex_);
    for (const std::shared_ptr<const BackwardCacheEntry>& entry : entries_) {
        if (entry != nullptr && std::ranges::equal(entry->key, key) && entry->program_before == program) return entry;
    }
    return nullptr;
}

bool BackwardCache::should_admit(const Trace& trace) {
    constexpr int max_slot_count = 1 << 15;
    const std::lock_guard lock(mutex_);
    return admission_.should_admit(trace.size() <= max_slot_count);
}

void BackwardCache::run(Trace& trace, Recording& recording, BackwardRequest&& request) {
    // The rule of a final sum takes a view of the upstream scalar, and an entry can replay a view only of a computed
    // value.
    Tensor& upstream = request.upstream;
    if (upstream.numel() == 1 && !recording.entries().empty() &&
        get_primitive(recording.entries().back().op).kind != PrimitiveKind::elementwise) {
        upstream = primitives::Copy::apply(upstream, upstream.dtype());
    }
    const std::span<Tensor> gradients = request.gradients;
    AppendBuffer<Index> key(16 * recording.entries().size() + gradients.size() + 4);
    key.emplace_back(trace.find_or_add(upstream.node_ref()));
    const bool is_cacheable = build_backward_key(trace, recording, request, key);
    if (std::shared_ptr<const BackwardCacheEntry> hit = is_cacheable ? find(key, trace.program()) : nullptr) {
        const AppendBuffer<int>& slots = hit->gradient_slots;
        trace.replay(std::move(hit));
        for (std::size_t i = 0; i < gradients.size(); ++i) {
            if (slots[i] == no_slot) continue;
            gradients[i] = {trace[slots[i]].node, make_tensor_id()};
            if (is_logging()) log_dependencies(gradients[i].id(), std::array{request.result.id(), upstream.id()});
        }
        return;
    }
    if (!is_cacheable || !should_admit(trace)) return run_backward(recording, std::move(request));

    BackwardCacheEntry entry{std::move(key), trace.program(), {}, trace.size(), {}, {}};
    const std::size_t generation = trace.generation();
    run_backward(recording, std::move(request));
    if (trace.generation() != generation || !capture_backward_pass(entry, trace, gradients)) return;
    const std::lock_guard lock(mutex_);
    entries_[insertion_count_++ % capacity] =
        std::allocate_shared<BackwardCacheEntry>(PoolAllocator<BackwardCacheEntry>(), std::move(entry));
}

void run_cached_backward(Trace& trace, Recording& recording, BackwardRequest&& request) {
    trace.cache().backward_cache().run(trace, recording, std::move(request));
}

}  // namespace xg::detail
