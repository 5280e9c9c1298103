#include <xgrad/autodiff/cuda/codegen.hpp>
#include <xgrad/autodiff/cuda/kernel_registry.hpp>
#include <xgrad/autodiff/cuda/launch.hpp>
#include <xgrad/autodiff/support/error.hpp>

#include <cstring>
#include <format>
#include <limits>
#include <set>

namespace xg::detail::cuda {
namespace {

/// Builds the source of one kernel: an if-else chain on the block index, with one branch per job.
class KernelBuilder {
public:
    explicit KernelBuilder(SizeMode size_mode) : arguments_(size_mode) {}

    void add_job(const Job& job) {
        const CodeFragment code = emit_job(job, arguments_);
        if (block_count_ > 0)
            earlier_branches_ += std::format("if (blockIdx.x < {}) {{\n{}}} else ", block_count_, last_branch_);
        last_branch_ = std::format("const unsigned job_block_index = blockIdx.x - {};\n{}", block_count_, code.source);
        block_count_ += code.block_count;
        shared_memory_size_ = std::max(shared_memory_size_, code.shared_memory_size);
        for (const Step& step : job.steps) {
            if (const std::string_view header = get_kernel_info(step.op).header; !header.empty())
                headers_.insert(header);
        }
    }

    std::shared_ptr<Kernel> build_kernel() const {
        std::string includes;
        for (const std::string_view header : headers_) includes += std::format("#include \"{}\"\n", header);
        return Kernel::from_source(std::format(R"(#include "common.cuh"
{}using namespace xg::kernels;
using namespace xg::primitives;
extern "C" __global__ void __launch_bounds__(block_size, 2) run(const __grid_constant__ Arguments<{}> arguments) {{
wait_for_previous_kernel();
{}{{
{}}}
}}
)",
                                               includes, argument_sources().size(), earlier_branches_, last_branch_),
                                   shared_memory_size_);
    }

    Index block_count() const { return block_count_; }
    const std::vector<ArgumentSource>& argument_sources() const { return arguments_.sources(); }

private:
    ArgumentList arguments_;
    Index block_count_ = 0;
    Index shared_memory_size_ = 0;
    std::string earlier_branches_;
    std::string last_branch_;
    std::set<std::string_view> headers_;
};

/// A kernel uses the registers and shared memory of its most demanding job, which would lower a large job's occupancy.
bool needs_own_kernel(const Job& job) {
    constexpr Index min_element_count = Index{1} << 21;
    return job.constraints && job.constraints->element_count >= min_element_count;
}

}  // namespace

std::vector<Launch> Launch::from_jobs(std::span<const Job> jobs, SizeMode size_mode) {
    // A kernel takes no further job once it has this many arguments.
    constexpr std::size_t argument_count_threshold = 192;
    std::vector<Launch> launches;
    const auto add_launch = [&](const KernelBuilder& builder) {
        if (builder.block_count() > 0)
            launches.push_back({builder.build_kernel(), builder.block_count(), builder.argument_sources()});
    };
    KernelBuilder shared_builder(size_mode);
    for (const Job& job : jobs) {
        if (size_mode == SizeMode::argument || needs_own_kernel(job)) {
            KernelBuilder builder(size_mode);
            builder.add_job(job);
            add_launch(builder);
            continue;
        }
        shared_builder.add_job(job);
        if (shared_builder.argument_sources().size() >= argument_count_threshold)
            add_launch(std::exchange(shared_builder, KernelBuilder(size_mode)));
    }
    add_launch(shared_builder);
    return launches;
}

Launch::Launch(std::shared_ptr<Kernel> kernel, Index block_count, const std::vector<ArgumentSource>& argument_sources)
    : kernel_(std::move(kernel)),
      block_count_(static_cast<unsigned>(block_count)),
      argument_sources_(argument_sources),
      arguments_(argument_sources.size()) {
    constexpr Index max_block_count = std::numeric_limits<int>::max();
    if (block_count > max_block_count)
        fail("cuda", "a kernel needs ", block_count, " thread blocks, but the maximum is ", max_block_count);
}

bool Launch::bind_arguments(std::span<std::byte* const> addresses) {
    using Kind = ArgumentSource::Kind;
    bool has_changed = false;
    for (std::size_t i = 0; i < arguments_.size(); ++i) {
        const auto [kind, value, address_slot, byte_count] = argument_sources_[i];
        const std::byte* const address = addresses[static_cast<std::size_t>(address_slot)];
        Index argument = kind == Kind::host_data ? 0 : value;
        if (kind == Kind::address) argument += reinterpret_cast<Index>(address);
        if (kind == Kind::host_data) std::memcpy(&argument, address + value, static_cast<std::size_t>(byte_count));
        has_changed |= std::exchange(arguments_[i], argument) != argument;
    }
    return has_changed;
}

void Launch::enqueue(cudaStream_t stream, bool overlaps_previous) {
    cudaLaunchAttribute overlap{};
    overlap.id = cudaLaunchAttributeProgrammaticStreamSerialization;
    overlap.val.programmaticStreamSerializationAllowed = 1;
    const cudaLaunchConfig_t config{.gridDim = block_count_,
                                    .blockDim = block_size,
                                    .dynamicSmemBytes = static_cast<std::size_t>(kernel_->shared_memory_size()),
                                    .stream = stream,
                                    .attrs = &overlap,
                                    .numAttrs = overlaps_previous && get_cuda_context().architecture >= 90 ? 1U : 0U};
    void* arguments = arguments_.data();
    check_status(cudaLaunchKernelExC(&config, kernel_->load_function(), &arguments), "launch a kernel");
}

void Launch::update_graph_node(cudaGraphExec_t graph, cudaGraphNode_t node) {
    void* arguments = arguments_.data();
    const cudaKernelNodeParams params{.func = kernel_->load_function(),
                                      .gridDim = block_count_,
                                      .blockDim = block_size,
                                      .sharedMemBytes = static_cast<unsigned>(kernel_->shared_memory_size()),
                                      .kernelParams = &arguments,
                                      .extra = nullptr};
    check_status(cudaGraphExecKernelNodeSetParams(graph, node, &params), "update the arguments of a graph node");
}

}  // namespace xg::detail::cuda
