#include <xgrad/autodiff/cpu/eager.hpp>
#include <xgrad/autodiff/cpu/kernels/standalone.hpp>
#include <xgrad/autodiff/cpu/loop/loop_builder.hpp>

namespace xg::detail::cpu {
namespace {

/// Whether `call` is a small elementwise op whose operands are contiguous or scalar. This most common eager op takes
/// one kernel call and no `Loop`.
bool can_run_directly(const KernelCall& call) {
    const PrimitiveInfo& primitive = get_primitive(call.op);
    const Index count = call.output().layout->element_count;
    constexpr Index max_cost = 1 << 16;
    if (primitive.kind != PrimitiveKind::elementwise || count * primitive.cost > max_cost) return false;
    for (std::size_t i = 0; i < call.operands.size(); ++i) {
        const Layout& layout = *call.operands[i].layout;
        const bool is_dense = layout.contiguous && layout.element_count == count;
        if (!is_dense && layout.element_count != 1 && !(primitive.has_coefficients && i + 1 == call.input_count))
            return false;
    }
    return true;
}

void run_directly(const KernelCall& call) {
    const Index count = call.output().layout->element_count;
    std::array<Block, max_operands> blocks;  // NOLINT(cppcoreguidelines-pro-type-member-init)
    for (std::size_t i = 0; i < call.operands.size(); ++i) {
        const Layout& layout = *call.operands[i].layout;
        blocks[i] = {call.operands[i].data, 0, layout.contiguous && layout.element_count == count ? 1 : 0};
    }
    const Step step{select_elementwise_kernel(call), {0, 1, 2, 3, 4, 5, 6, 7, 8, 9}, 0, Extent::tile};
    step.kernel(step, blocks.data(), 1, count);
}

Loop make_loop(const KernelCall& call) {
    constexpr std::array<LoopOperand, max_operands> operands{{{0}, {1}, {2}, {3}, {4}, {5}, {6}, {7}, {8}, {9}}};
    const IterationSpace space = make_iteration_space(call);
    LoopBuilder builder(space.planes, space.row_count, space.column_count);
    builder.add(call, space, std::span(operands).first(call.operands.size()));
    return builder.finish();
}

/// `scratch` has `loop.scratch_bytes` for each thread.
void run_as_loop(const KernelCall& call, const Loop& loop, int thread_count, std::byte* scratch) {
    std::array<std::byte*, max_operands> addresses{};
    std::ranges::transform(call.operands, addresses.begin(), &ArrayView::data);
    run_parallel(thread_count, [&](Worker& worker) {
        run_loop(loop, addresses.data(), scratch + worker.partition().index * loop.scratch_bytes, worker.partition());
    });
}

void run_standalone_kernel(const KernelCall& call) {
    const StandaloneKernel kernel = select_standalone_kernel(call);
    const int thread_count = choose_thread_count(kernel.nanoseconds);
    const PoolBlock scratch(thread_count * kernel.scratch_bytes);
    run_parallel(thread_count, [&](Worker& worker) {
        kernel.run(call, worker.partition(), scratch.data() + worker.partition().index * kernel.scratch_bytes);
    });
}

}  // namespace

void run_call(const KernelCall& call) {
    if (can_run_directly(call)) return run_directly(call);
    if (get_primitive(call.op).kind == PrimitiveKind::standalone) return run_standalone_kernel(call);
    const Loop loop = make_loop(call);
    const int thread_count = choose_thread_count(loop.nanoseconds);
    run_as_loop(call, loop, thread_count, PoolBlock(thread_count * loop.scratch_bytes).data());
}

void run_elementwise_calls(std::span<const KernelCall> calls) {
    PoolVector<std::tuple<const KernelCall*, Loop, int>> loops;  // each with its maximum thread count
    Index scratch_bytes = 0;
    for (const KernelCall& call : calls) {
        if (can_run_directly(call)) continue;
        auto& [owner, loop, thread_count] = loops.emplace_back(&call, make_loop(call), 1);
        thread_count = get_max_thread_count(loop.nanoseconds);
        scratch_bytes = std::max(scratch_bytes, thread_count * loop.scratch_bytes);
    }
    const PoolBlock scratch(scratch_bytes);
    auto next = loops.begin();
    for (const KernelCall& call : calls) {
        if (next == loops.end() || std::get<const KernelCall*>(*next) != &call) {
            run_directly(call);
            continue;
        }
        const auto& [owner, loop, thread_count] = *next++;
        run_as_loop(call, loop, std::min(thread_count, choose_thread_count(loop.nanoseconds)), scratch.data());
    }
}

}  // namespace xg::detail::cpu
