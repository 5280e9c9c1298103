#pragma once

#include <xgrad/autodiff/cuda/arguments.hpp>

namespace xg::detail::cuda {

/// The statements that run one block of `job`. They read the block's index within the job from `job_block_index`.
CodeFragment emit_job(const Job& job, ArgumentList& arguments);

}  // namespace xg::detail::cuda
