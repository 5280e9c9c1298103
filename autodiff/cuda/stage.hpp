#pragma once

#include <xgrad/autodiff/cuda/cublas_matmul.hpp>
#include <xgrad/autodiff/cuda/launch.hpp>

namespace xg::detail::cuda {

/// Mutually independent jobs, as cuBLAS calls and kernel launches that may run concurrently.
struct Stage {
    Stage(std::vector<Job> jobs, SizeMode size_mode) {
        std::erase_if(jobs, [&](const Job& job) {
            const std::optional matmul = CublasMatmul::from_step(job.steps.front());
            if (matmul) matmuls.push_back(*matmul);
            return matmul.has_value();
        });
        launches = Launch::from_jobs(jobs, size_mode);
    }

    std::vector<CublasMatmul> matmuls;
    std::vector<Launch> launches;
};

}  // namespace xg::detail::cuda
