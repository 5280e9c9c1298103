#pragma once

#include <xgrad/autodiff/compile/plan.hpp>

namespace xg::detail::cpu {

/// `Backend::lower` for the CPU.
std::unique_ptr<Executable> lower_graph(Graph& graph, const CompileOptions& options, Plan& plan);

}  // namespace xg::detail::cpu
