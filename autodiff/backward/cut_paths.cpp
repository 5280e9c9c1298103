#include <xgrad/autodiff/backward/cut_paths.hpp>
#include <xgrad/autodiff/backward/recording.hpp>
#include <xgrad/autodiff/backward/thread_log.hpp>
#include <xgrad/autodiff/ir/primitive_list.hpp>
#include <xgrad/autodiff/runtime/execution_context.hpp>
#include <xgrad/autodiff/support/error.hpp>

namespace xg::detail {
namespace {

using ThreadLogs = std::vector<std::shared_ptr<const ThreadLog>>;

constexpr const char* other_thread_description =
    "a tensor that another thread computed while the tape was open, and a tape records only its own thread; compute "
    "it on the tape's thread, or detach it";

/// Whether `result` or an operand on the tape is in one of `logs`.
bool has_logged_operand(const Recording& recording, const Tensor& result, const ThreadLogs& logs) {
    const auto is_logged = [&](TensorId id) {
        if (id / tensor_ids_per_block == recording.id() / tensor_ids_per_block) return false;
        return std::ranges::any_of(logs,
                                   [&](const auto& log) { return log->find(id, recording.open_epoch()).has_value(); });
    };
    const auto has_logged_input = [&](const Recording::Entry& entry) {
        return entry.op != op_id<primitives::ReadVariable> &&
               std::ranges::any_of(recording.get_inputs(entry), is_logged, &RecordedValue::id);
    };
    return !logs.empty() && (is_logged(result.id()) || std::ranges::any_of(recording.entries(), has_logged_input));
}

/// A depth-first search from the result towards the sources. It visits a value at most twice: before and after a cut.
class CutPathSearch {
public:
    CutPathSearch(const Recording& recording, std::span<const TensorId> source_ids, ThreadLogs logs)
        : recording_(recording),
          logs_(std::move(logs)),
          source_indices_(source_ids.size()),
          entry_indices_(recording.entries().size()) {
        for (std::size_t i = 0; i < source_ids.size(); ++i)
            source_indices_.find_or_add(source_ids[i], static_cast<int>(i));
        int index = 0;
        for (const Recording::Entry& entry : recording.entries())
            entry_indices_.find_or_add(entry.result.id(), index++);
        for (const std::shared_ptr<const CutPaths>& paths : recording.cut_paths()) {
            for (const DependencyList::Entry& entry : paths->dependencies.entries()) {
                cut_indices_.find_or_add(entry.result_id, static_cast<int>(cuts_.size()));
                cuts_.push_back({paths->dependencies.get_inputs(entry), paths->description.c_str()});
            }
        }
    }

    void run(TensorId result_id) {
        push({result_id, nullptr});
        while (!stack_.empty()) {
            const Visit visit = stack_.back();
            stack_.pop_back();
            if (const int index = entry_indices_.find(visit.id); index != no_slot) {
                push_recorded_inputs(recording_.entries()[static_cast<std::size_t>(index)], visit.cut);
            } else if (const int cut_index = cut_indices_.find(visit.id); cut_index != no_slot) {
                const Cut& cut = cuts_[static_cast<std::size_t>(cut_index)];
                for (const TensorId id : cut.input_ids) push({id, visit.cut != nullptr ? visit.cut : cut.description});
            } else {
                push_logged_inputs(visit.id);
            }
        }
    }

private:
    struct Visit {
        TensorId id;
        const char* cut;  ///< the description of a cut between the value and the result, or null
    };
    struct Cut {
        std::span<const TensorId> input_ids;
        const char* description;
    };

    void check_source(const Visit& visit) const {
        if (visit.cut != nullptr && source_indices_.find(visit.id) != no_slot)
            fail("gradient", "the result depends on source ", source_indices_.find(visit.id), " through ", visit.cut);
    }

    void push(const Visit& visit) {
        check_source(visit);
        SlotMap& visited = visit.cut != nullptr ? visited_after_cut_ : visited_before_cut_;
        if (visited.find(visit.id) != no_slot) return;
        visited.find_or_add(visit.id, 0);
        stack_.push_back(visit);
    }

    void push_recorded_inputs(const Recording::Entry& entry, const char* cut) {
        const std::span<const RecordedValue> inputs = recording_.get_inputs(entry);
        if (entry.op == op_id<primitives::ReadVariable>) return check_source({inputs[0].id(), cut});
        for (std::size_t i = 0; i < inputs.size(); ++i) {
            if (is_differentiable_input(entry.op, entry.dtype, i)) push({inputs[i].id(), cut});
        }
    }

    void push_logged_inputs(TensorId result_id) {
        for (std::shared_ptr<const ThreadLog>& log : logs_) {
            const std::optional<ThreadLog::Origin> origin = log->find(result_id, recording_.open_epoch());
            if (!origin) continue;
            if (origin->epoch && !recording_.was_active_at(*origin->epoch)) return;
            for (const TensorId id : origin->input_ids) push({id, other_thread_description});
            std::swap(log, logs_.front());  // the inputs are likely to be in the same log
            return;
        }
    }

    const Recording& recording_;
    ThreadLogs logs_;
    SlotMap source_indices_;
    SlotMap entry_indices_;
    SlotMap cut_indices_{16};  // from tensor id to index in `cuts_`
    PoolVector<Cut> cuts_;
    SlotMap visited_before_cut_{recording_.entries().size()};
    SlotMap visited_after_cut_{16};
    PoolVector<Visit> stack_;
};

}  // namespace

void record_cut_path(std::string_view description, std::span<const Tensor> inputs, const Tensor& result) {
    if (!is_recording() || !is_floating(result.dtype())) return;
    std::vector<TensorId> input_ids;
    for (const Tensor& input : inputs) input_ids.push_back(input.id());
    if (is_logging()) log_dependencies(result.id(), input_ids);
    CutPaths paths{std::string(description)};
    paths.dependencies.add(result.id(), input_ids);
    record_cut_paths(std::make_shared<const CutPaths>(std::move(paths)));
}

void check_cut_paths(const Recording& recording, const Tensor& result, std::span<const TensorId> source_ids) {
    ThreadLogs logs = get_thread_logs(recording.open_epoch());
    std::erase_if(logs, [&](const auto& log) { return log->owner() == recording.owner(); });
    if (!recording.cut_paths().empty() || has_logged_operand(recording, result, logs))
        CutPathSearch(recording, source_ids, std::move(logs)).run(result.id());
}

}  // namespace xg::detail
