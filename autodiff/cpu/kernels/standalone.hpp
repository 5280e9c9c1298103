// The kernels of standalone primitives, which are never fused into a loop.
#pragma once

#include <xgrad/autodiff/cpu/kernels/iteration_space.hpp>
#include <xgrad/autodiff/cpu/threading/parallel.hpp>

namespace xg::detail::cpu {

struct StandaloneKernel {
    void (*run)(const KernelCall& call, WorkPartition partition, std::byte* scratch);
    /// The estimated time on one thread. Zero for a kernel that must run on one thread.
    double nanoseconds = 0;
    Index scratch_bytes = 0;  ///< per thread
};

/// Reads only the layouts of `call`, not its data.
StandaloneKernel select_standalone_kernel(const KernelCall& call);

// The selectors that standalone.cpp registers.
StandaloneKernel select_cat_kernel(const KernelCall& call);
StandaloneKernel select_slice_backward_kernel(const KernelCall& call);
StandaloneKernel select_gather_kernel(const KernelCall& call);
StandaloneKernel select_scatter_add_kernel(const KernelCall& call);
StandaloneKernel select_arg_extreme_kernel(const KernelCall& call);
StandaloneKernel select_cumsum_kernel(const KernelCall& call);
StandaloneKernel select_iota_kernel(const KernelCall& call);
StandaloneKernel select_random_kernel(const KernelCall& call);
StandaloneKernel select_conv_kernel(const KernelCall& call);
StandaloneKernel select_pool_depthwise_kernel(const KernelCall& call);
StandaloneKernel select_factorization_kernel(const KernelCall& call);

/// Copies `row_count` by `column_count` elements between two blocks of the same dtype, at any strides.
class BlockCopy {
public:
    explicit BlockCopy(DType dtype)
        : step_{get_kernel_table().copy[to_index(dtype)][to_index(dtype)], {0, 1}, 0, Extent::tile} {}

    void operator()(const Block& source, const Block& destination, Index row_count, Index column_count) const {
        step_.kernel(step_, std::array{source, destination}.data(), row_count, column_count);
    }

private:
    Step step_;
};

}  // namespace xg::detail::cpu
