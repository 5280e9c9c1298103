// A cut path is a dependency that a tape has no derivative rules for. `gradient` throws rather than omit its term.
#pragma once

#include <xgrad/autodiff/backward/dependency_list.hpp>

#include <string>

namespace xg::detail {

class Recording;

/// Values that a tape's own thread computed without recording their ops.
struct CutPaths {
    /// Completes the error message "the result depends on source 0 through ...".
    std::string description;
    DependencyList dependencies{};
};

/// Tells the open tapes that `result` was computed from `inputs` by something that is not differentiable.
void record_cut_path(std::string_view description, std::span<const Tensor> inputs, const Tensor& result);

/// Throws if `result` depends on a source through the `CutPaths` of `recording`, or through another thread's ops.
void check_cut_paths(const Recording& recording, const Tensor& result, std::span<const TensorId> source_ids);

}  // namespace xg::detail
