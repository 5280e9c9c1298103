// Lowering a graph to a list of jobs, and running them.
#include <xgrad/autodiff/compile/passes/buffers.hpp>
#include <xgrad/autodiff/cpu/loop/loop_builder.hpp>
#include <xgrad/autodiff/cpu/lowering/executable.hpp>
#include <xgrad/autodiff/cpu/lowering/passes.hpp>

namespace xg::detail::cpu {
namespace {

Job make_job(const Graph& graph, const FusionGroup& group, const IndexedVector<char>& is_local) {
    std::optional<LoopBuilder> builder;
    for (const int index : group.operations) {
        const Graph::Operation& operation = graph.operations[index];
        const UnboundCall call(graph, operation);
        std::vector<int> slots;
        for (const int slot : operation.operands) slots.push_back(graph.get_address_slot(slot));
        if (get_primitive(operation.op).kind == PrimitiveKind::standalone)
            return Job(StandaloneJob(call, std::move(slots)));

        const IterationSpace space = make_iteration_space(call);
        if (group.operations.size() == 1) builder.emplace(space.planes, space.row_count, space.column_count);
        if (!builder) builder.emplace(Shape(), group.row_count, group.column_count, group.operations.size());
        std::array<LoopOperand, max_operands> operands{};
        std::ranges::transform(slots, operands.begin(),
                               [&](int slot) { return LoopOperand{slot, is_local[slot] != 0}; });
        builder->add(call, space, std::span(operands).first(slots.size()));
    }
    return Job(builder.value().finish());  // a group is never empty
}

class JobListExecutable final : public Executable {
public:
    JobListExecutable(Graph& graph, const CompileOptions& options, Plan& plan)
        : uses_one_region_(options.one_parallel_region) {
        IndexedVector<FusionGroup> groups = fuse_loops(graph, options);
        const IndexedVector<char> is_local = find_local_values(graph, groups);
        if (options.reuse_buffers) elide_concats(graph, groups);

        for (const FusionGroup& group : groups) {
            const Job& job = jobs_.emplace_back(make_job(graph, group, is_local));
            scratch_size_ = std::max(scratch_size_, job.scratch_bytes);
            if (job.max_thread_count > 1) parallel_nanoseconds_ += job.nanoseconds;
        }
        if (uses_one_region_) scratch_size_ = cache_packed_weights(jobs_, scratch_size_);
        const BufferAssignment buffers = assign_buffers(graph, groups, is_local, options.reuse_buffers, plan);
        insert_barriers(graph, groups, buffers, parallel_nanoseconds_, jobs_);
        if (!exceeds_parallel_threshold()) tuner_ = std::make_unique<ThreadCountTuner>();
        table_size_ = round_up(plan.slot_count * Index{sizeof(void*)}, block_alignment);
        arena_size_ = plan.arena_size;

        for (int i = 0; i < groups.count(); ++i) {
            const Job& job = jobs_[static_cast<std::size_t>(i)];
            plan.job_descriptions.push_back(std::string(job.needs_barrier_by_rows && i > 0 ? "wait, " : "      ") +
                                            (job.max_thread_count > 1 ? "parallel " : "serial   ") +
                                            describe_group(graph, groups[i]));
        }
    }

    void run(const AddressBinder& binder) const override {
        const int max_thread_count = choose_thread_count(parallel_nanoseconds_);
        // One block holds the table of addresses, the arena, and each thread's scratch memory.
        const PoolBlock memory(table_size_ + arena_size_ + max_thread_count * scratch_size_);
        auto** const addresses = reinterpret_cast<std::byte**>(memory.data());
        std::byte* const scratch = memory.data() + table_size_ + arena_size_;
        binder.bind(memory.data() + table_size_, addresses);

        const auto run_with_threads = [&](int thread_count) {
            if (uses_one_region_) return run_jobs(jobs_, addresses, scratch, scratch_size_, thread_count);
            for (const Job& job : jobs_)
                run_jobs({&job, 1}, addresses, scratch, scratch_size_, std::min(thread_count, job.max_thread_count));
        };
        if (max_thread_count > 1 && tuner_) {
            tuner_->run(max_thread_count, run_with_threads);
        } else {
            run_with_threads(max_thread_count);
        }
    }

    std::vector<Ref<Storage>> pack_constants(std::vector<std::byte*>& addresses) override {
        return cpu::pack_constants(jobs_, addresses);
    }
    Index get_scratch_size() const override { return scratch_size_; }
    void run_preallocated(std::byte* const* addresses, std::byte* scratch) const override {
        run_jobs(jobs_, addresses, scratch, scratch_size_, 1);
    }

private:
    /// Whether the jobs are long enough that several threads are faster than one on any machine.
    bool exceeds_parallel_threshold() const {
        constexpr double min_nanoseconds = 500'000;
        constexpr double min_nanoseconds_per_barrier = 5000;
        const auto barrier_count = static_cast<double>(std::ranges::count_if(jobs_, &Job::needs_barrier_by_rows));
        return parallel_nanoseconds_ >= std::max(min_nanoseconds, min_nanoseconds_per_barrier * barrier_count);
    }

    std::vector<Job> jobs_;
    Index table_size_ = 0;  // all sizes are in bytes
    Index arena_size_ = 0;
    Index scratch_size_ = 0;                   // per thread
    double parallel_nanoseconds_ = 0;          // the estimated serial time of the jobs that can use several threads
    std::unique_ptr<ThreadCountTuner> tuner_;  // set if the plan is so short that one thread may be faster
    bool uses_one_region_;
};

}  // namespace

std::unique_ptr<Executable> lower_graph(Graph& graph, const CompileOptions& options, Plan& plan) {
    return std::make_unique<JobListExecutable>(graph, options, plan);
}

}  // namespace xg::detail::cpu
