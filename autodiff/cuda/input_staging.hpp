// Fixed buffers for the inputs of a plan that cuBLAS reads and that move between calls, such as batches.
#pragma once

#include <xgrad/autodiff/ir/node.hpp>

#include <span>
#include <vector>

namespace xg::detail::cuda {

/// The arguments of a cuBLAS node cannot be updated, so a new operand address forces a new graph capture. Once an
/// input has moved on two consecutive calls, it is copied to a fixed buffer before each launch, and cuBLAS reads that.
class InputStaging {
public:
    /// Registers `byte_count` bytes at `slot` of the address table. They must be valid before the graph is launched.
    void add_input(int slot, Index byte_count);

    /// Enqueues the copies. Returns the address table for cuBLAS, which is valid until the next call.
    std::span<std::byte* const> stage_inputs(std::span<std::byte* const> addresses);

private:
    struct Input {
        int slot;
        Index byte_count;
        const std::byte* previous_address = nullptr;
        int consecutive_move_count = 0;
        Ref<Storage> buffer{};
    };

    std::vector<Input> inputs_;
    std::vector<std::byte*> staged_addresses_;
};

}  // namespace xg::detail::cuda
