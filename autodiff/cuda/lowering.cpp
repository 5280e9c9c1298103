#include <xgrad/autodiff/compile/passes/buffers.hpp>
#include <xgrad/autodiff/compile/passes/fusion.hpp>
#include <xgrad/autodiff/cuda/cuda_graph.hpp>
#include <xgrad/autodiff/cuda/lowering.hpp>
#include <xgrad/autodiff/cuda/memory.hpp>
#include <xgrad/autodiff/support/error.hpp>

#include <format>

namespace xg::detail::cuda {
namespace {

using ScheduledJob = ScheduledGroup<FusionConstraints>;

Step make_step(const Graph& graph, int operation_index) {
    const Graph::Operation& operation = graph.operations[operation_index];
    Step step{operation.op, operation.params, {}, operation.input_count};
    for (const int slot : operation.operands)
        step.operands.emplace_back(graph.values[slot].layout, graph.get_address_slot(slot), graph.get_base_slot(slot));
    return step;
}

/// Whether `strides` broadcast a row-major (outer, inner_size) to `shape`, viewed as (outer, length, inner_size).
bool is_broadcast_over_segments(const Shape& shape, const Strides& strides, const Segmentation& segmentation) {
    const Index length = segmentation.length;
    const Index inner_size = segmentation.inner_size;
    return coalesce_strides(shape, strides) ==
           coalesce_strides({shape.numel() / (length * inner_size), length, inner_size}, {inner_size, 0, 1});
}

/// The policy for `FusionPass`. A value stays in registers for a consumer that reads it element for element, or that
/// broadcasts it over the same segments that it was reduced from.
class RegisterFusionPolicy {
public:
    using Constraints = FusionConstraints;

    RegisterFusionPolicy(const Graph& graph, const CompileOptions& options)
        : graph_(graph), options_(options), source_reductions_(graph.operations.size()) {}

    FusionInfo<Constraints> analyze(int index, std::span<const int> producers) {
        const Step step = make_step(graph_, index);
        FusionInfo<Constraints> info{Constraints::from_step(step)};
        if (!info.constraints) return info;
        std::optional<Segmentation>& segmentation = info.constraints->segmentation;
        const bool is_reduction = step.get_kind() == PrimitiveKind::reduce;
        const bool is_partial_reduction = is_reduction && segmentation->segment_length < segmentation->length;
        info.completes_tiles =
            !is_partial_reduction && (info.constraints->has_matmul ? options_.fuse_products : options_.fuse_chains);
        if (is_reduction) source_reductions_[index] = info.constraints;
        if (!is_reduction && step.get_kind() != PrimitiveKind::elementwise) return info;

        const Shape& shape = (is_reduction ? step.get_layout(0) : step.get_output_layout()).shape;
        for (std::size_t i = 0; i < producers.size(); ++i) {
            if (producers[i] == no_slot) continue;
            const std::optional<Constraints>& reduction = source_reductions_[producers[i]];
            const Strides strides = step.get_layout(i).broadcast_strides(shape);
            const bool has_same_count = graph_.values[step.operands[i].base_slot].layout.element_count == shape.numel();
            if (has_same_count && Layout(shape, strides, f32).contiguous) {
                if (!source_reductions_[index]) source_reductions_[index] = reduction;
                info.same_tile_inputs |= 1U << i;
            } else if (!is_reduction && reduction && reduction->element_count == shape.numel() &&
                       (!segmentation || segmentation == reduction->segmentation) &&
                       is_broadcast_over_segments(shape, strides, *reduction->segmentation)) {
                segmentation = reduction->segmentation;
                info.same_tile_inputs |= 1U << i;
            }
        }
        return info;
    }

private:
    const Graph& graph_;
    const CompileOptions& options_;
    // For each operation, the reduction from whose result it is computed element for element, if any.
    IndexedVector<std::optional<Constraints>> source_reductions_;
};

/// Appends any scratch buffer to the arena of `plan`.
std::vector<Job> make_jobs(const Graph& graph, const ScheduledJob& group, const IndexedVector<char>& is_local,
                           Plan& plan) {
    Job job{{}, group.constraints};
    for (const int index : group.operations) {
        Step& step = job.steps.emplace_back(make_step(graph, index));
        for (Operand& output : std::span(step.operands).subspan(step.input_count))
            output.is_local = is_local[output.base_slot] != 0;
        if (const std::optional scratch = get_scratch_layout(step)) {
            step.operands.emplace_back(*scratch, graph.values.count(), no_slot, plan.arena_size);
            plan.arena_size += round_up(scratch->bytes(), device_alignment);
        }
    }
    return job.constraints ? std::vector{job} : make_unfused_jobs(job.steps.front());
}

/// Registers the graph inputs that cuBLAS reads. A sparse view is left out, since its copy would be mostly padding.
InputStaging make_input_staging(const Graph& graph) {
    InputStaging staging;
    for (int index = 0; index < graph.operations.count(); ++index) {
        const Step step = make_step(graph, index);
        if (!CublasMatmul::from_step(step)) continue;
        for (const Operand& input : step.get_inputs()) {
            const Index span_count = compute_offset_range(input.layout) + 1;
            const bool is_dense = input.layout.element_count > 0 && span_count <= 2 * input.layout.element_count;
            if (graph.values[input.base_slot].role == Graph::Role::input && is_dense)
                staging.add_input(input.address_slot, span_count * get_dtype_size(input.layout.dtype));
        }
    }
    return staging;
}

class CudaExecutable final : public Executable {
public:
    CudaExecutable(const Graph& graph, const CompileOptions& options, Plan& plan)
        : cuda_graph_(lower_to_stages(graph, options, plan), make_input_staging(graph)),
          slot_count_(graph.values.size()),
          arena_size_(plan.arena_size) {}

    void run(const AddressBinder& binder) const override {
        const Ref<Storage> arena = get_shared_arena(arena_size_);
        PoolVector<std::byte*> addresses(slot_count_ + 1, arena->data);
        binder.bind(arena->data, addresses.data());
        cuda_graph_.launch(addresses);
    }

    // `freeze` rejects GPU tensors while it traces, so it never calls these.
    std::vector<Ref<Storage>> pack_constants(std::vector<std::byte*>& /*addresses*/) override { fail_freeze(); }
    Index get_scratch_size() const override { fail_freeze(); }
    void run_preallocated(std::byte* const* /*addresses*/, std::byte* /*scratch*/) const override { fail_freeze(); }

private:
    [[noreturn]] static void fail_freeze() { fail("freeze", "this op is not implemented for device ", Device::cuda); }

    mutable CudaGraph cuda_graph_;
    std::size_t slot_count_;
    Index arena_size_;
};

}  // namespace

std::vector<Stage> lower_to_stages(const Graph& graph, const CompileOptions& options, Plan& plan) {
    std::vector<ScheduledJob> schedule = FusionPass(graph, RegisterFusionPolicy(graph, options)).schedule();
    // Within a stage, matmuls come first: they take longest, and a kernel's blocks start in order.
    std::ranges::stable_sort(schedule, {}, [](const ScheduledJob& group) {
        return std::pair(group.depth, !(group.constraints && group.constraints->has_matmul));
    });

    const std::size_t stage_count = schedule.empty() ? 0 : static_cast<std::size_t>(schedule.back().depth) + 1;
    IndexedVector<FusionGroup> groups;
    // A stage's jobs run concurrently, so buffer lifetimes are measured in stages.
    IndexedVector<FusionGroup> stage_groups(stage_count);
    for (const ScheduledJob& group : schedule) {
        groups.emplace_back(group.operations);
        stage_groups[group.depth].operations.append_range(group.operations);
        const bool uses_cublas = CublasMatmul::from_step(make_step(graph, group.operations.front())).has_value();
        plan.job_descriptions.push_back(std::format("stage {:<3} {:<6} {}", group.depth + 1,
                                                    uses_cublas ? "cuBLAS" : "kernel",
                                                    describe_group(graph, groups.back())));
    }
    const IndexedVector<char> is_local = find_local_values(graph, groups);
    assign_buffers(graph, stage_groups, is_local, options.reuse_buffers, plan);

    IndexedVector<std::vector<Job>> stage_jobs(stage_count);
    for (const ScheduledJob& group : schedule)
        stage_jobs[group.depth].append_range(make_jobs(graph, group, is_local, plan));
    std::vector<Stage> stages;
    for (std::vector<Job>& jobs : stage_jobs) stages.emplace_back(std::move(jobs), SizeMode::literal);
    return stages;
}

std::unique_ptr<Executable> lower_graph(const Graph& graph, const CompileOptions& options, Plan& plan) {
    return std::make_unique<CudaExecutable>(graph, options, plan);
}

}  // namespace xg::detail::cuda
