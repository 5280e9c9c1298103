// The interface between the engine and a device. cpu/ and cuda/ implement it, and no other directory names them.
#pragma once

#include <xgrad/autodiff/backend/executable.hpp>
#include <xgrad/autodiff/ir/call.hpp>
#include <xgrad/autodiff/support/memory_usage.hpp>

#include <string>

namespace xg {
struct CompileOptions;
}  // namespace xg

namespace xg::detail {

struct Graph;
struct Plan;

/// The fixed properties of a backend.
struct BackendTraits {
    /// The alignment of buffers in a plan's arena, in bytes.
    Index buffer_alignment;
    /// Whether the matmul kernel takes a bias. Otherwise the bias is added by an elementwise op.
    bool matmul_adds_bias;
    /// Whether `compile` lowers a program on its first call, rather than waiting to see it repeat.
    bool lowers_on_first_call;
    /// Whether lowering is cheap enough for `run_fused` to use plans outside `compile`.
    bool allows_auto_fusion;
};

/// A stateless singleton per device. Work may be asynchronous, but it runs in order.
class Backend {
public:
    constexpr explicit Backend(const BackendTraits& traits) : traits_(traits) {}
    Backend(const Backend&) = delete;
    Backend& operator=(const Backend&) = delete;

    const BackendTraits& traits() const { return traits_; }

    // The device.

    /// Throws, with the cause, if the device is unavailable.
    virtual std::string get_device_name() const = 0;
    /// Waits for all submitted work. It must not initialize a device that is unused.
    virtual void synchronize() const = 0;
    /// Whether matmuls and convolutions can round f32 operands to bfloat16.
    virtual bool supports_bf16() const = 0;

    // Memory.

    /// Uninitialized memory. It may be released while submitted work still uses it.
    virtual Ref<Storage> allocate(Index size) const = 0;
    /// Both copies are done with the host memory when they return.
    virtual void copy_from_host(std::byte* destination, const std::byte* source, Index size) const = 0;
    virtual void copy_to_host(std::byte* destination, const std::byte* source, Index size) const = 0;
    virtual MemoryUsage get_memory_usage() const = 0;
    /// The number of bytes that could still be allocated.
    virtual Index get_free_memory() const = 0;
    /// Returns idle blocks to the system, and resets the peak.
    virtual void release_memory() const = 0;

    // Execution.

    /// Whether there is a kernel for `op`. Dispatch throws for an op that has none.
    virtual bool supports(Op op, const PackedParams& params) const = 0;
    /// Runs one instruction. If it throws `std::bad_alloc`, it has written nothing.
    virtual void run(const KernelCall& call) const = 0;
    /// Runs elementwise instructions. If it throws `std::bad_alloc`, none of them has written anything.
    virtual void run_all(std::span<const KernelCall> calls) const = 0;
    /// Fuses and schedules `graph`. Sets the temporaries, arena size and job descriptions of `plan`.
    virtual std::unique_ptr<Executable> lower(Graph& graph, const CompileOptions& options, Plan& plan) const = 0;

    // How long sums are split, so that each part fits the backend's fused kernels. The split fixes the order of
    // summation, so it must depend only on the arguments, and never on the thread count or on `compile`.

    /// The `run_length` of a reduction pass over an input of (outer_size, length, inner_size).
    virtual Index choose_reduction_run_length(Index outer_size, Index length, Index inner_size,
                                              bool is_first_pass) const = 0;
    /// Whether to reduce a trailing (row_count, column_count) block down its columns first.
    virtual bool should_reduce_columns_first(Index row_count, Index column_count) const = 0;
    /// The `split_k_count` of a matmul of two matrices, whose K dimension is `inner_size`.
    virtual int choose_split_k_count(const Shape& output_shape, Index inner_size, bool transpose_a) const = 0;
    /// The number of chunks that the batch is split into for the gradient of a convolution's weight.
    virtual Index choose_conv_chunk_count(const Shape& output_shape, const Shape& weight_shape) const = 0;

protected:
    ~Backend() = default;

private:
    BackendTraits traits_;
};

/// Each backend's directory defines its own. Null if the backend is not built.
extern const Backend* const host_backend;
extern const Backend* const accelerator_backend;

[[noreturn]] void fail_missing_backend(Device device);

/// Null if the backend is not built.
inline const Backend* find_backend(Device device) { return device == Device::cpu ? host_backend : accelerator_backend; }

inline const Backend& get_backend(Device device) {
    const Backend* const backend = find_backend(device);
    if (backend == nullptr) fail_missing_backend(device);
    return *backend;
}

/// Throws an error that names `op` and `device`, unless `backend` supports the op.
void check_supported(const Backend& backend, Device device, Op op, const PackedParams& params);

/// Gives `node` uninitialized elements on its device.
inline void allocate_elements(Node& node) {
    const Device device = node.layout.device;
    const Index size = node.layout.bytes();
    node.storage = device == Device::cpu ? make_host_storage(size) : get_backend(device).allocate(size);
    node.data = node.storage->data;
}

}  // namespace xg::detail
