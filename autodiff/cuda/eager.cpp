#include <xgrad/autodiff/cuda/eager.hpp>
#include <xgrad/autodiff/cuda/memory.hpp>

#include <unordered_map>

namespace xg::detail::cuda {
namespace {

/// Sets `key` to everything that the stage of `call` depends on.
void write_cache_key(const KernelCall& call, std::string& key) {
    const auto append_indices = [&](const auto& indices) {
        key.append(reinterpret_cast<const char*>(indices.begin()),
                   sizeof(Index) * static_cast<std::size_t>(indices.size()));
    };
    key.clear();
    append_indices(std::array<Index, 1>{std::to_underlying(call.op)});
    append_indices(call.params.words());
    for (const ArrayView& operand : call.operands) {
        const Layout& layout = *operand.layout;
        key +=
            {static_cast<char>(layout.dtype), static_cast<char>(layout.device), static_cast<char>(layout.shape.size())};
        append_indices(layout.shape);
        append_indices(layout.strides);
    }
}

/// A stage whose kernels are loaded.
struct EagerStage {
    explicit EagerStage(const Step& step) : stage(make_unfused_jobs(step), SizeMode::argument) {
        if (const std::optional scratch = get_scratch_layout(step)) scratch_size = scratch->bytes();
        for (CublasMatmul& matmul : stage.matmuls) matmul.assign_workspace(0);
        for (const Launch& launch : stage.launches) launch.kernel().load_function();
    }

    Stage stage;
    Index scratch_size = 0;
};

struct PreparedCall {
    Stage* stage;
    Ref<Storage> scratch;
    PoolVector<std::byte*> addresses;
};

/// Guarded by the context's mutex.
class EagerStageCache {
public:
    /// Invalidates earlier results of `prepare_call`.
    void clear_if_full() {
        constexpr std::size_t max_stage_count = 4096;
        if (stages_.size() >= max_stage_count) stages_.clear();
    }

    PreparedCall prepare_call(const KernelCall& call) {
        write_cache_key(call, key_);
        auto entry = stages_.find(key_);
        if (entry == stages_.end()) entry = stages_.emplace(key_, make_eager_step(call)).first;
        auto& [stage, scratch_size] = entry->second;
        Ref<Storage> scratch = scratch_size > 0 ? allocate_device_storage(scratch_size) : Ref<Storage>();
        PoolVector<std::byte*> addresses(call.operands.size() + 1, scratch ? scratch->data : nullptr);
        std::ranges::transform(call.operands, addresses.begin(), &ArrayView::data);
        return {&stage, std::move(scratch), std::move(addresses)};
    }

private:
    std::unordered_map<std::string, EagerStage> stages_;
    std::string key_;  // reused, so that a cache hit does not allocate
};

}  // namespace

Step make_eager_step(const KernelCall& call) {
    Step step{call.op, call.params, {}, call.input_count};
    const auto add_operand = [&](const Layout& layout) {
        const auto slot = static_cast<int>(step.operands.size());
        step.operands.emplace_back(layout, slot, slot);
    };
    for (const ArrayView& operand : call.operands) add_operand(*operand.layout);
    if (const std::optional scratch = get_scratch_layout(step)) add_operand(*scratch);
    return step;
}

void run_eagerly(std::span<const KernelCall> calls) {
    static auto& cache = *new EagerStageCache;
    if (calls.empty()) return;
    CudaContext& context = get_cuda_context();
    const std::lock_guard lock(context.mutex);
    const DeviceGuard guard;
    cache.clear_if_full();
    PoolVector<PreparedCall> prepared_calls;
    prepared_calls.reserve(calls.size());
    for (const KernelCall& call : calls) prepared_calls.push_back(cache.prepare_call(call));

    for (const PreparedCall& call : prepared_calls) {
        for (CublasMatmul& matmul : call.stage->matmuls) {
            matmul.bind_arguments(call.addresses);
            matmul.enqueue(context.stream);
        }
        for (Launch& launch : call.stage->launches) {
            launch.bind_arguments(call.addresses);
            launch.enqueue(context.stream);
        }
    }
}

}  // namespace xg::detail::cuda
