#pragma once

#include <xgrad/autodiff/backward/recording.hpp>
#include <xgrad/autodiff/runtime/dispatch.hpp>
#include <xgrad/autodiff/runtime/no_grad.hpp>

namespace xg::detail {

/// A summary of a function call, taken from a recording that was open for just that call.
struct CallSignature {
    CallSignature() = default;
    explicit CallSignature(const Recording& recording) : capture_ids(recording.find_external_inputs()) {
        for (const Recording::Entry& entry : recording.entries()) {
            op_hash = hash_combine(op_hash, static_cast<std::uint64_t>(entry.op));
            for (const Index word : entry.params.words())
                op_hash = hash_combine(op_hash, static_cast<std::uint64_t>(word));
        }
        // Drop the constants that the call made itself. Id blocks between its first and last may be other threads'.
        const TensorId first_id = recording.id();
        const TensorId last_id = make_tensor_id();
        std::erase_if(capture_ids, [&](TensorId id) {
            const TensorId block = id / tensor_ids_per_block;
            return id > first_id &&
                   (block == first_id / tensor_ids_per_block || block == last_id / tensor_ids_per_block);
        });
    }

    bool operator==(const CallSignature&) const = default;

    std::vector<TensorId> capture_ids;  ///< the tensors and Variables that the call read but did not create
    std::uint64_t op_hash = 0;          ///< of the ops and their params
};

/// A function call that is hidden from the open tapes, so that they can record it as a single entry.
struct CapturedCall {
    template <class Function>
    explicit CapturedCall(const Function& function) {
        const LocalPause pause;
        const Recording recording(/*saves_values=*/false);
        result = pass_through(function());
        signature = CallSignature(recording);
        collect_dependencies(recording);
    }

    /// Tells the open tapes that every value of the call, except its result, has a cut path to what it was computed
    /// from. `description` is that of `CutPaths`.
    void record_side_outputs(std::string description) {
        for (const std::shared_ptr<const CutPaths>& paths : nested_cut_paths_) record_cut_paths(paths);
        record_cut_paths(std::make_shared<const CutPaths>(std::move(description), std::move(dependencies)));
    }

    Tensor result;
    CallSignature signature;
    DependencyList dependencies;  ///< of the hidden ops

private:
    void collect_dependencies(const Recording& recording) {
        PoolVector<TensorId> input_ids;
        for (const Recording::Entry& entry : recording.entries()) {
            input_ids.clear();
            std::size_t index = 0;
            for (const RecordedValue& input : recording.get_inputs(entry)) {
                if (is_differentiable_input(entry.op, entry.dtype, index++)) input_ids.push_back(input.id());
            }
            if (!input_ids.empty() && entry.result.id() != result.id()) dependencies.add(entry.result.id(), input_ids);
        }
        nested_cut_paths_.assign_range(recording.cut_paths());
    }

    std::vector<std::shared_ptr<const CutPaths>> nested_cut_paths_;
};

}  // namespace xg::detail
