// The thread's state, and the scopes that set one field of its context.
#include <xgrad/autodiff/backend/backend.hpp>
#include <xgrad/autodiff/runtime/batch_shard.hpp>
#include <xgrad/autodiff/runtime/device.hpp>
#include <xgrad/autodiff/runtime/execution_context.hpp>
#include <xgrad/autodiff/runtime/hooks.hpp>
#include <xgrad/autodiff/runtime/no_grad.hpp>

namespace xg {

using detail::get_context;

constinit thread_local detail::ThreadState detail::thread_state;
constinit detail::TapeClock detail::tape_clock;

detail::TensorId detail::reserve_tensor_ids() {
    static std::atomic<TensorId> next_block = tensor_ids_per_block;
    return next_block.fetch_add(tensor_ids_per_block, std::memory_order_relaxed);
}

DeviceScope::DeviceScope(Device device) : previous_(std::exchange(get_context().device, device)) {}
DeviceScope::~DeviceScope() { get_context().device = previous_; }

Device default_device() { return get_context().device; }

PrecisionScope::PrecisionScope(Precision precision) : previous_(std::exchange(get_context().precision, precision)) {}
PrecisionScope::~PrecisionScope() { get_context().precision = previous_; }

Precision product_precision(Device device) {
    const bool uses_bf16 = get_context().precision == Precision::bf16 && detail::get_backend(device).supports_bf16();
    return uses_bf16 ? Precision::bf16 : Precision::f32;
}

detail::LocalPause::LocalPause() : previous_(std::exchange(get_context().paused_tape_id, make_tensor_id())) {}
detail::LocalPause::~LocalPause() { get_context().paused_tape_id = previous_; }

Pause::Pause() : previous_(get_context().paused_tape_id) {
    if (detail::has_active_tape()) detail::record_pause();
    get_context().paused_tape_id = detail::make_tensor_id();
}

Pause::~Pause() {
    get_context().paused_tape_id = previous_;
    if (detail::has_active_tape()) detail::record_resume();
}

Tensor detach(const Tensor& x) { return {x.node_ref(), detail::make_tensor_id()}; }

detail::BatchShardScope::BatchShardScope(const BatchShard* shard)
    : previous_(std::exchange(get_context().batch_shard, shard)) {}
detail::BatchShardScope::~BatchShardScope() { get_context().batch_shard = previous_; }

const detail::BatchShard* detail::get_batch_shard() { return get_context().batch_shard; }

}  // namespace xg
