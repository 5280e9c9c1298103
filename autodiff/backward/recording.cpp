#include <xgrad/autodiff/backward/recording.hpp>
#include <xgrad/autodiff/backward/thread_log.hpp>
#include <xgrad/autodiff/ir/primitive_list.hpp>
#include <xgrad/autodiff/runtime/hooks.hpp>
#include <xgrad/autodiff/support/small_array.hpp>

namespace xg::detail {
namespace {

[[gnu::noinline]] void log_instruction(const Instruction& instruction, const Tensor& result) {
    SmallArray<TensorId> input_ids(instruction.inputs.size());
    std::size_t count = 0;
    for (std::size_t i = 0; i < instruction.inputs.size(); ++i) {
        if (is_differentiable_input(instruction.op, result.dtype(), i))
            input_ids[count++] = instruction.inputs[i]->id();
    }
    if (count > 0) log_dependencies(result.id(), input_ids.span().first(count));
}

[[gnu::noinline]] void log_variable_read(TensorId variable_id, const Tensor& result) {
    if (is_floating(result.dtype())) log_dependencies(result.id(), {&variable_id, 1});
}

}  // namespace

struct Recording::ThreadExitGuard {
    ThreadExitGuard() = default;
    ThreadExitGuard(const ThreadExitGuard&) = delete;
    ThreadExitGuard& operator=(const ThreadExitGuard&) = delete;
    ~ThreadExitGuard() {
        while (Recording* const recording = get_context().newest_tape) {
            if (recording->unlink()) deallocate(recording);
        }
    }
};

Recording::Recording(bool saves_values)
    : owner_(&thread_state), id_(make_tensor_id()), older_(get_context().newest_tape), saves_values_(saves_values) {
    thread_local const ThreadExitGuard exit_guard;
    get_context().newest_tape = this;
    get_context().newest_tape_id = id_;
    open_epoch_ = tape_clock.advance(std::exchange(thread_state.has_open_tape, true) ? 0 : 1);
}

Recording* Recording::create() {
    PoolAllocator<Recording> pool;
    Recording* const memory = pool.allocate(1);
    try {
        return new (memory) Recording;
    } catch (...) {
        pool.deallocate(memory, 1);
        throw;
    }
}

void Recording::deallocate(Recording* recording) noexcept {
    recording->~Recording();
    PoolAllocator<Recording>().deallocate(recording, 1);
}

void Recording::destroy(Recording* recording) noexcept {
    State expected = State::open;
    if (recording->is_open_on_other_thread() && recording->state_.compare_exchange_strong(expected, State::abandoned))
        return;
    deallocate(recording);
}

[[gnu::noinline]] Recording* Recording::reclaim(Recording* recording) noexcept {
    Recording* const older = recording->older_;
    recording->unlink();
    deallocate(recording);
    return older;
}

bool Recording::is_open_on_other_thread() const {
    return state_.load(std::memory_order_acquire) == State::open && owner_ != &thread_state;
}

bool Recording::unlink() noexcept {
    ExecutionContext& context = get_context();
    Recording** link = &context.newest_tape;
    while (*link != nullptr && *link != this) link = &(*link)->older_;
    if (*link == this) *link = older_;
    thread_state.has_open_tape = context.newest_tape != nullptr;
    context.newest_tape_id = thread_state.has_open_tape ? context.newest_tape->id_ : 0;
    close_epoch_ = tape_clock.advance(thread_state.has_open_tape ? 0 : -1);
    return state_.exchange(State::closed, std::memory_order_acq_rel) == State::abandoned;
}

void Recording::close() noexcept {
    if (state_.load(std::memory_order_acquire) == State::open) unlink();
}

bool Recording::was_active_at(Epoch epoch) const {
    const auto pause = std::ranges::upper_bound(pauses_, epoch, {}, &EpochRange::end);
    return open_epoch_ <= epoch && epoch < close_epoch_ && (pause == pauses_.end() || epoch < pause->begin);
}

void Recording::clear() {
    entries_.clear();
    inputs_.clear();
    shape_pool_.clear();
    custom_rules_.clear();
    cut_paths_.clear();
}

template <class Action>
void Recording::for_each_active(Action&& action) {
    const ExecutionContext& context = get_context();
    for (Recording* tape = context.newest_tape; tape != nullptr && tape->id_ > context.paused_tape_id;) {
        if (tape->state_.load(std::memory_order_relaxed) == State::abandoned) [[unlikely]] {
            tape = reclaim(tape);
        } else {
            action(*tape);
            tape = tape->older_;
        }
    }
}

int Recording::add_shape(const Shape& shape) {
    const auto offset = static_cast<int>(shape_pool_.size());
    Index* const words = shape_pool_.extend(1 + shape.size());
    words[0] = shape.size();
    shape.copy_to(words + 1);
    return offset;
}

void Recording::add_entry(Op op, std::size_t input_count, const PackedParams& params, const Tensor& result,
                          int shape_offset) {
    const bool saves_result = saves_values_ && (get_primitive(op).saved_mask & save_result) != 0;
    Entry& entry = entries_.emplace_back(
        op, result.dtype(), result.device(), no_slot, static_cast<int>(inputs_.size() - input_count),
        static_cast<int>(input_count), PackedParams{},
        RecordedValue(result.id(), saves_result ? result.node_ref() : Ref<Node>(), shape_offset));
    // Most ops have no params, and loading the zeros that the caller has just stored would stall.
    if (get_primitive(op).kind != PrimitiveKind::elementwise || op == op_id<primitives::Copy>) entry.params = params;
}

void Recording::add(const Instruction& instruction, const Tensor& result) {
    const unsigned saved_mask = saves_values_ ? get_primitive(instruction.op).saved_mask : save_nothing;
    const int result_shape_offset = add_shape(result.shape());
    for (std::size_t i = 0; i < instruction.inputs.size(); ++i) {
        const Tensor& input = *instruction.inputs[i];
        const int shape_offset = input.shape() == result.shape() ? result_shape_offset : add_shape(input.shape());
        inputs_.emplace_back(input.id(), has_input_bit(saved_mask, i) ? input.node_ref() : Ref<Node>(), shape_offset);
    }
    add_entry(instruction.op, instruction.inputs.size(), instruction.params, result, result_shape_offset);
}

void Recording::add_variable_read(TensorId variable_id, const Tensor& result) {
    const int shape_offset = add_shape(result.shape());
    inputs_.emplace_back(variable_id, Ref<Node>(), shape_offset);
    add_entry(op_id<primitives::ReadVariable>, 1, {}, result, shape_offset);
}

void Recording::add_custom(const std::shared_ptr<const CustomRule>& rule, std::span<const TensorId> input_ids,
                           const Tensor& result) {
    custom_rules_.push_back(saves_values_ ? rule : nullptr);
    for (const TensorId input_id : input_ids) inputs_.emplace_back(input_id, Ref<Node>(), RecordedValue::unknown_shape);
    add_entry(op_id<primitives::PassThrough>, input_ids.size(), {}, result, add_shape(result.shape()));
    entries_.back().custom_rule_index = static_cast<int>(custom_rules_.size()) - 1;
}

const char* Recording::get_name(const Entry& entry) const {
    if (!entry.is_custom()) return get_primitive(entry.op).name;
    // A backward pass that threw may have released the rule.
    const auto& rule = custom_rules_[static_cast<std::size_t>(entry.custom_rule_index)];
    return rule != nullptr ? rule->name().c_str() : "custom";
}

bool Recording::has_result(TensorId id) const {
    return std::ranges::any_of(entries_, [&](const Entry& entry) { return entry.result.id() == id; });
}

std::vector<TensorId> Recording::find_external_inputs() const {
    std::vector<TensorId> external_ids;
    SlotMap seen(entries_.size());
    const auto add_input = [&](TensorId id) {
        if (seen.find(id) == no_slot) external_ids.push_back(id);
        seen.find_or_add(id, 0);
    };
    for (const Entry& entry : entries_) {
        for (const RecordedValue& input : get_inputs(entry)) add_input(input.id());
        seen.find_or_add(entry.result.id(), 0);
    }
    for (const std::shared_ptr<const CutPaths>& paths : cut_paths_)
        std::ranges::for_each(paths->dependencies.input_ids(), add_input);
    return external_ids;
}

[[gnu::flatten]] void record(const Instruction& instruction, const Tensor& result) {
    Recording::for_each_active([&](Recording& tape) { tape.add(instruction, result); });
    if (is_logging()) [[unlikely]]
        log_instruction(instruction, result);
}

[[gnu::flatten]] void record_variable_read(TensorId variable_id, const Tensor& result) {
    Recording::for_each_active([&](Recording& tape) { tape.add_variable_read(variable_id, result); });
    if (is_logging()) [[unlikely]]
        log_variable_read(variable_id, result);
}

void record_custom(const std::shared_ptr<const CustomRule>& rule, std::span<const TensorId> input_ids,
                   const Tensor& result) {
    Recording::for_each_active([&](Recording& tape) { tape.add_custom(rule, input_ids, result); });
    if (is_logging() && is_floating(result.dtype())) log_dependencies(result.id(), input_ids);
}

void record_cut_paths(const std::shared_ptr<const CutPaths>& paths) {
    Recording::for_each_active([&](Recording& tape) { tape.add_cut_paths(paths); });
}

void record_pause() {
    const Epoch epoch = tape_clock.advance();
    Recording::for_each_active([&](Recording& tape) { tape.start_pause(epoch); });
}

void record_resume() noexcept {
    const Epoch epoch = tape_clock.advance();
    Recording::for_each_active([&](Recording& tape) { tape.end_pause(epoch); });
}

}  // namespace xg::detail
