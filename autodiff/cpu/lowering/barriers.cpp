// Places the barriers that prevent data races between jobs.
#include <xgrad/autodiff/cpu/lowering/passes.hpp>

#include <map>

namespace xg::detail::cpu {
namespace {

struct Access {
    Index buffer;
    bool is_write;
    bool is_parallel;
    /// If nonzero, the threads split this many bytes of the buffer equally, and each accesses only its own partition.
    Index partitioned_bytes;
};

/// Tracks the accesses to each buffer since the last barrier.
class HazardTracker {
public:
    /// Records a job's accesses, and returns whether the job needs a barrier before it.
    bool add_job(std::span<const Access> accesses) {
        const bool needs_barrier =
            std::ranges::any_of(accesses, [&](const Access& access) { return has_conflict(access); });
        if (needs_barrier) states_.clear();
        for (const Access& access : accesses) record_access(access);
        return needs_barrier;
    }

private:
    struct BufferState {
        Index partitioned_bytes;  ///< zero unless all accesses agree
        bool is_read = false;
        bool is_written = false;
        bool is_read_in_parallel = false;
        bool is_written_in_parallel = false;
    };

    /// Whether `access` could race with an earlier access on another thread.
    bool has_conflict(const Access& access) const {
        const auto found = states_.find(access.buffer);
        if (found == states_.end()) return false;
        const auto& [partitioned_bytes, is_read, is_written, is_read_in_parallel, is_written_in_parallel] =
            found->second;
        if (partitioned_bytes != 0 && partitioned_bytes == access.partitioned_bytes) return false;
        return access.is_parallel ? is_written || (access.is_write && is_read)
                                  : is_written_in_parallel || (access.is_write && is_read_in_parallel);
    }
    void record_access(const Access& access) {
        BufferState& state = states_.try_emplace(access.buffer, BufferState{access.partitioned_bytes}).first->second;
        if (state.partitioned_bytes != access.partitioned_bytes) state.partitioned_bytes = 0;
        (access.is_write ? state.is_written : state.is_read) = true;
        (access.is_write ? state.is_written_in_parallel : state.is_read_in_parallel) |= access.is_parallel;
    }

    std::map<Index, BufferState> states_;
};

/// Whether an even partition of the group's loop also partitions the rows of operand `index`, a matrix, evenly.
bool is_partitioned_by_rows(const Graph& graph, const FusionGroup& group, const Graph::Operation& operation,
                            std::size_t index) {
    const PrimitiveKind kind = get_primitive(operation.op).kind;
    const bool is_input = index < operation.input_count;
    const Shape& operand = graph.values[operation.operands[index]].layout.shape;
    const Shape& output = graph.values[operation.outputs().front()].layout.shape;
    const Shape space{group.row_count, group.column_count};
    if (kind == PrimitiveKind::reduce) return is_input && operand == space;
    if (kind == PrimitiveKind::matmul && operation.params.as<MatmulParams>().split_k_count > 1)
        return is_input && (index == 1 || operation.params.as<MatmulParams>().transpose_a);  // the chunks split K
    const bool has_rows = kind == PrimitiveKind::elementwise || !is_input ||
                          (index == 0 && !operation.params.as<MatmulParams>().transpose_a);
    return has_rows && output == space && operand[0] == group.row_count;
}

/// The size of the storage of operand `index` if each thread accesses only its own equal partition of it, or else zero.
Index get_row_partitioned_bytes(const Graph& graph, const FusionGroup& group, const Graph::Operation& operation,
                                std::size_t index) {
    const Layout& operand = graph.values[operation.operands[index]].layout;
    const Graph::Value& storage = graph.values[graph.get_storage_slot(operation.operands[index])];
    const bool is_partitioned = operand.shape.size() == 2 && is_partitioned_by_rows(graph, group, operation, index) &&
                                operand.strides[1] == 1 &&
                                operand.strides[0] * operand.shape[0] == storage.layout.element_count;
    return is_partitioned && storage.role == Graph::Role::computed && storage.overwritten_slot == no_slot
               ? storage.layout.bytes()
               : 0;
}

}  // namespace

void insert_barriers(const Graph& graph, const IndexedVector<FusionGroup>& groups, const BufferAssignment& buffers,
                     double parallel_nanoseconds, std::span<Job> jobs) {
    const int thread_count = std::max(get_max_thread_count(parallel_nanoseconds), 2);
    HazardTracker general_hazards;
    HazardTracker row_hazards;
    std::vector<Access> accesses;
    for (int index = 0; index < groups.count(); ++index) {
        const FusionGroup& group = groups[index];
        Job& job = jobs[static_cast<std::size_t>(index)];
        job.is_row_partitioned = !buffers.has_partial_overlaps && partitions_rows_evenly(job, thread_count);
        accesses.clear();
        for (const int operation_index : group.operations) {
            const Graph::Operation& operation = graph.operations[operation_index];
            for (std::size_t i = 0; i < operation.operands.size(); ++i) {
                const Index buffer = buffers.buffer_ids[graph.get_storage_slot(operation.operands[i])];
                if (buffer == no_slot) continue;
                accesses.push_back(
                    {buffer, i >= operation.input_count, job.max_thread_count > 1,
                     job.is_row_partitioned ? get_row_partitioned_bytes(graph, group, operation, i) : 0});
            }
        }
        job.needs_barrier_by_rows = row_hazards.add_job(accesses);
        for (Access& access : accesses) access.partitioned_bytes = 0;
        job.needs_barrier = general_hazards.add_job(accesses);
    }
}

}  // namespace xg::detail::cpu
