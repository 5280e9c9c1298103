// Generates the calls into kernels/ for standalone primitives. `KernelInfo` explains the two signatures.
#pragma once

#include <xgrad/autodiff/cuda/arguments.hpp>

namespace xg::detail::cuda {

std::string emit_iota_element(const Step& step, std::string_view index, ArgumentList& arguments);
std::string emit_random_element(const Step& step, std::string_view index, ArgumentList& arguments);
std::string emit_gather_element(const Step& step, std::string_view index, ArgumentList& arguments);
std::string emit_slice_backward_element(const Step& step, std::string_view index, ArgumentList& arguments);
std::string emit_scatter_add_element(const Step& step, std::string_view index, ArgumentList& arguments);
/// Convolution and pooling, forward and backward.
std::string emit_window_element(const Step& step, std::string_view index, ArgumentList& arguments);

CodeFragment emit_scatter_add_block(const Step& step, ArgumentList& arguments);
CodeFragment emit_cumsum_block(const Step& step, ArgumentList& arguments);
CodeFragment emit_arg_extreme_block(const Step& step, ArgumentList& arguments);
/// Factorizations and solvers.
CodeFragment emit_linalg_block(const Step& step, ArgumentList& arguments);

}  // namespace xg::detail::cuda
