// Running instructions without a plan.
#pragma once

#include <xgrad/autodiff/ir/call.hpp>

namespace xg::detail::cpu {

/// `Backend::run` and `Backend::run_all` for the CPU. Large instructions run on several threads.
void run_call(const KernelCall& call);
void run_elementwise_calls(std::span<const KernelCall> calls);

}  // namespace xg::detail::cpu
