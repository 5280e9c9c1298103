// The CUDA kernel of each primitive. The build fails for a primitive that has none and is not listed as unsupported.
#pragma once

#include <xgrad/autodiff/cuda/arguments.hpp>

namespace xg::detail::cuda {

/// Elementwise ops, reductions and matmuls are generated from their kind, and need an entry only for an extra header.
/// A standalone primitive needs at least one of the two emitters.
struct KernelInfo {
    Op op{};
    /// The file of kernels/ that is needed in addition to common.cuh, if any.
    std::string_view header{};
    /// The function in that header, for an emitter that serves several primitives.
    std::string_view function_name{};
    /// Returns an expression for the output element at the row-major `index`. It fuses with elementwise consumers.
    std::string (*emit_element)(const Step& step, std::string_view index, ArgumentList& arguments) = nullptr;
    /// Returns the statements that run one block, for a step that is not computed per element.
    CodeFragment (*emit_block)(const Step& step, ArgumentList& arguments) = nullptr;
};

const KernelInfo& get_kernel_info(Op op);

bool has_kernel(Op op, const PackedParams& params);

/// Whether the standalone `step` uses `emit_element` rather than `emit_block`.
bool is_computed_per_element(const Step& step);

}  // namespace xg::detail::cuda
