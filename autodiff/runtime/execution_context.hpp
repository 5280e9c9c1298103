#pragma once

#include <xgrad/autodiff/ir/tensor.hpp>
#include <xgrad/autodiff/runtime/precision.hpp>
#include <xgrad/autodiff/runtime/tape_clock.hpp>
#include <xgrad/autodiff/support/hash.hpp>
#include <xgrad/autodiff/support/scoped_value.hpp>

#include <vector>

namespace xg::detail {

struct BatchShard;
class Observer;
class Recording;
class UpdateBatch;
class VariableOverrideScope;

enum class ExecutionMode : std::uint8_t {
    eager,     ///< ops run immediately
    deferred,  ///< under `compile`: ops are appended to a trace, which runs later
    freezing,  ///< under `freeze`: ops that depend on an argument are appended to a trace, which never runs
};

/// The ambient state that scopes set and every op consults. It owns nothing, so it can be copied and restored.
struct ExecutionContext {
    ExecutionMode mode = ExecutionMode::eager;
    Device device = Device::cpu;           ///< where factory functions create tensors
    Precision precision = Precision::f32;  ///< as requested; the device may not support it
    int anomaly_detector_count = 0;
    /// Set under `compile` and `freeze`, even while an observer makes the mode eager.
    Trace* trace = nullptr;
    Recording* newest_tape = nullptr;  ///< the head of the list of open tapes
    TensorId newest_tape_id = 0;
    TensorId paused_tape_id = 0;  ///< tapes whose id is at most this don't record
    VariableOverrideScope* variable_override = nullptr;
    Observer* observer = nullptr;
    UpdateBatch* update_batch = nullptr;      ///< collects eager updates within `update_atomically`
    const BatchShard* batch_shard = nullptr;  ///< null if this process has the entire batch
    const char* backward_op_name = nullptr;   ///< the op whose derivative rule is running
    bool hashes_host_data = false;            ///< whether tensors made from C++ arrays enter `ThreadState::scalar_hash`
    std::vector<TensorId>* host_tensor_ids = nullptr;  ///< collects the ids of those tensors, for `custom_op`
};

/// All per-thread state. It is trivially constructible, so that access needs no initialization check.
struct ThreadState {
    ExecutionContext context;
    bool has_open_tape = false;  ///< whether `tape_clock` counts this thread

    // Counters, which restoring a context must not rewind.
    TensorId next_tensor_id = 0;
    std::uint64_t host_read_count = 0;  ///< how often user code has read tensor values
    std::uint64_t scalar_hash = 0;      ///< of the C++ numbers that were converted to tensors, for `checkpoint`
};

extern constinit thread_local ThreadState thread_state;

inline ExecutionContext& get_context() { return thread_state.context; }

/// Whether some open tape is not paused.
inline bool has_active_tape() { return get_context().newest_tape_id > get_context().paused_tape_id; }
/// Whether ops go to this thread's log (backward/thread_log.hpp), because another thread has an open tape.
inline bool is_logging() {
    return tape_clock.get_thread_count() > int{thread_state.has_open_tape} && get_context().paused_tape_id == 0;
}
/// Whether an op must call a recording hook. Another thread can change the answer, so it must not select the ops to
/// run.
inline bool is_recording() { return has_active_tape() || is_logging(); }
inline bool is_deferring() { return get_context().mode == ExecutionMode::deferred; }
inline bool is_freezing() { return get_context().mode == ExecutionMode::freezing; }

/// Replaces this thread's context until the end of the scope. Code in the scope must not close an outer tape or
/// observer, so user code must not run in one. Tapes are paused in it, because recording an op can unlink one.
class ContextScope : ScopedValue<ExecutionContext> {
public:
    explicit ContextScope(const ExecutionContext& context) : ScopedValue(get_context(), context) {
        get_context().paused_tape_id = ~TensorId{0};
    }
};

/// Threads reserve tensor ids from a shared counter in blocks of this size.
inline constexpr TensorId tensor_ids_per_block = TensorId{1} << 24;
TensorId reserve_tensor_ids();

/// Ids increase within a thread.
inline TensorId make_tensor_id() {
    if (thread_state.next_tensor_id % tensor_ids_per_block == 0) thread_state.next_tensor_id = reserve_tensor_ids();
    return thread_state.next_tensor_id++;
}

inline void hash_scalar(double value) {
    thread_state.scalar_hash = hash_combine(thread_state.scalar_hash, std::bit_cast<std::uint64_t>(value));
}

}  // namespace xg::detail
