// Functions that lower layers call and higher directories define. Callers test the execution context inline first,
// so an eager op with no open tape calls none of them.
#pragma once

#include <xgrad/autodiff/ir/instruction.hpp>
#include <xgrad/autodiff/runtime/execution_context.hpp>
#include <xgrad/autodiff/runtime/variable.hpp>

namespace xg::detail {

// Recording on tapes: defined in backward/.

/// Appends an instruction to each open tape that is not paused, and to the thread's log.
void record(const Instruction& instruction, const Tensor& result);
/// The same for a read of the Variable `variable_id`.
void record_variable_read(TensorId variable_id, const Tensor& result);
/// Notes on each open tape that is not paused that a `Pause` starts, or that it has ended.
void record_pause();
void record_resume() noexcept;

// Appending to a trace: defined in compile/, where `Trace` documents the members that these forward to.

/// `Trace::prepare`: whether an op on `device` belongs in `trace`.
bool prepare_trace(Trace& trace, Device device);
void append_instruction(Trace& trace, Op op, const PackedParams& params, std::span<const Ref<Node>* const> inputs,
                        std::span<const Ref<Node>> outputs);
void append_view(Trace& trace, const Ref<Node>& view, const Node& base, Index offset, bool is_slice);
void append_variable_write(Trace& trace, const Ref<VariableCell>& cell);
void append_fence(Trace& trace);
bool defer_index_check(Trace& trace, std::string_view function_name, std::string_view description, const Node& indices,
                       Index size);
void mark_trace_bypassed(Trace& trace);
void flush_trace(Trace& trace);
void rollback_trace(Trace& trace);

/// Throws for a node that is pending, but not in this thread's trace.
[[noreturn]] void fail_foreign_node(const Node& node);

/// Whether `node` has yet to be computed by this thread's trace. Throws if it is pending in any other.
inline bool is_pending(const Node& node) {
    const Trace* const owner = node.pending.load(std::memory_order_acquire);
    if (owner != nullptr && owner != get_context().trace) fail_foreign_node(node);
    return owner != nullptr;
}

// Caching backward passes: defined in compile/.

struct BackwardRequest;
/// Does what `run_backward` does, but replays the instructions of an identical earlier pass if there was one.
void run_cached_backward(Trace& trace, Recording& recording, BackwardRequest&& request);

}  // namespace xg::detail
