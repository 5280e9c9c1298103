// The part of Trace that bounds its length, and the memory that it keeps alive.
#include <xgrad/autodiff/compile/plan_cache.hpp>
#include <xgrad/autodiff/runtime/trace_scope.hpp>

#include <bit>
#include <numeric>

namespace xg::detail {

void Trace::start_call(PlanCache& cache) {
    cache_ = &cache;
    split_policy_ = SplitPolicy(cache.has_long_calls());
    // A segment repays its plan only if it repeats within a call.
    if (split_policy_.is_long_call()) cache.clear_miss_history();
    value_limit_ = split_policy_.get_value_limit();
}

PoolVector<Index> Trace::find_owned_input_bytes() const {
    PoolVector<Index> bytes(values_.size(), 0);
    // First each entry counts the references to its storage from nodes that only the trace holds.
    const auto get_entry = [&](int slot) -> Index& { return bytes[static_cast<std::size_t>(slot)]; };
    for (const Value& value : values_) {
        if (value.role == Role::input && value.node.unique()) ++get_entry(value.base_slot);
    }
    // The old state of a pending update is overwritten in place, so it is no extra memory.
    for (const Write& write : writes_) {
        if (write.cell->value->pending.load(std::memory_order_relaxed) == this)
            get_entry((*this)[write.old_value_slot].base_slot) = 0;
    }
    for (int slot = 0; slot < size(); ++slot) {
        if (get_entry(slot) == 0) continue;
        const Node& node = *(*this)[slot].node;
        get_entry(slot) = node.storage && node.storage.use_count() == get_entry(slot) ? get_storage_bytes(node) : 0;
    }
    return bytes;
}

Index Trace::compute_mean_step_size() const {
    Index element_count = 0;
    for (const Program::Step& step : program_.steps)
        element_count += (*this)[step.first_output].node->layout.element_count;
    return element_count / std::max<Index>(std::ssize(program_.steps), 1);
}

bool Trace::owns_too_many_bytes() {
    // Rounding to a power of two lets successive calls split at the same ops, and so reuse their plans.
    const std::size_t used_bytes = std::max(get_pool_usage().used, static_cast<std::size_t>(input_bytes_));
    const Index max_bytes =
        std::max(static_cast<Index>(std::bit_floor(used_bytes) / 16),
                 device_ == Device::cpu ? SplitPolicy::min_owned_host_bytes : SplitPolicy::min_owned_accelerator_bytes);
    // The interval grows with `input_bytes_`, so a trace is scanned a logarithmic number of times.
    input_bytes_limit_ = input_bytes_ + max_bytes;
    const PoolVector<Index> owned_bytes = find_owned_input_bytes();
    return std::reduce(owned_bytes.begin(), owned_bytes.end()) >= max_bytes;
}

void Trace::flush_for_read() {
    flush();
    split_policy_.set_follows_read(true);
    value_limit_ = split_policy_.get_value_limit();
}

bool Trace::split_if_full() try {
    if (unsplit_depth_ > 0) return true;
    const bool is_compiled_call = cache_->client() == PlanCache::Client::compile;
    if (values_.size() < split_policy_.get_value_limit()) {
        if (is_compiled_call && owns_too_many_bytes()) flush();
    } else if (split_policy_.is_long_call()) {
        split_policy_.add_segment(flush());
    } else {
        make_all_nodes();
        const bool is_long_call =
            is_compiled_call && device_ == Device::cpu && split_policy_.has_small_ops(compute_mean_step_size());
        split_policy_ = SplitPolicy(is_long_call);
        if (is_long_call) cache_->set_has_long_calls(true);
        if (values_.size() >= split_policy_.get_value_limit()) flush();
    }
    value_limit_ = split_policy_.get_value_limit();
    if (!split_policy_.should_continue_eagerly()) return true;
    get_context().mode = ExecutionMode::eager;
    get_context().trace = nullptr;
    return false;
} catch (const std::bad_alloc&) {
    rollback();
    throw;
}

UnsplitTraceScope::UnsplitTraceScope(Trace& trace) : trace_(trace) { ++trace_.unsplit_depth_; }
UnsplitTraceScope::~UnsplitTraceScope() { --trace_.unsplit_depth_; }

}  // namespace xg::detail
