// How a fused job's elements are divided among blocks and threads.
#pragma once

#include <xgrad/autodiff/cuda/arguments.hpp>

namespace xg::detail::cuda {

struct Tiling {
    CodeFragment declaration;  ///< of the local variable `tile`
    Index elements_per_thread;
    /// For a job with a matmul, the call that computes it, without its last argument (the result) and the parenthesis.
    std::string matmul_call_prefix{};
};

/// `job` must have constraints. A matmul's tiling depends only on its shapes, since it fixes the order of summation.
Tiling choose_tiling(const Job& job, ArgumentList& arguments);

}  // namespace xg::detail::cuda
