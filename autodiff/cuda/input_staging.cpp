#include <xgrad/autodiff/cuda/context.hpp>
#include <xgrad/autodiff/cuda/input_staging.hpp>
#include <xgrad/autodiff/cuda/memory.hpp>

#include <algorithm>
#include <utility>

namespace xg::detail::cuda {

void InputStaging::add_input(int slot, Index byte_count) {
    const auto existing = std::ranges::find(inputs_, slot, &Input::slot);
    if (existing == inputs_.end()) {
        inputs_.push_back({slot, byte_count});
    } else {
        existing->byte_count = std::max(existing->byte_count, byte_count);
    }
}

std::span<std::byte* const> InputStaging::stage_inputs(std::span<std::byte* const> addresses) {
    constexpr int min_move_count = 2;
    // A copy keeps its address modulo cuBLAS's vector width, so that cuBLAS selects the same kernel as in eager mode.
    constexpr Index vector_bytes = 16;
    staged_addresses_.assign_range(addresses);
    for (Input& input : inputs_) {
        std::byte*& address = staged_addresses_[static_cast<std::size_t>(input.slot)];
        if (!input.buffer) {
            const std::byte* const previous = std::exchange(input.previous_address, address);
            input.consecutive_move_count =
                previous != nullptr && previous != address ? input.consecutive_move_count + 1 : 0;
            if (input.consecutive_move_count < min_move_count) continue;
            input.buffer = allocate_device_storage(input.byte_count + vector_bytes);
        }
        std::byte* const copy = input.buffer->data + reinterpret_cast<Index>(address) % vector_bytes;
        check_status(cudaMemcpyAsync(copy, address, static_cast<std::size_t>(input.byte_count),
                                     cudaMemcpyDeviceToDevice, get_cuda_context().stream),
                     "copy a matmul operand");
        address = copy;
    }
    return staged_addresses_;
}

}  // namespace xg::detail::cuda
