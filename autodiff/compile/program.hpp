#pragma once

#include <xgrad/autodiff/ir/instruction.hpp>
#include <xgrad/autodiff/support/append_buffer.hpp>

namespace xg::detail {

/// The key of the plan cache: exactly the parts of a trace that a plan depends on. Values are identified by slots.
struct Program {
    struct Step {
        Op op;
        std::uint16_t output_count;
        int first_operand;  ///< an index into `operands`
        int input_count;
        int first_output;  ///< a slot; the outputs have consecutive slots
        PackedParams params;
    };

    std::span<const int> get_inputs(const Step& step) const {
        return {operands.data() + step.first_operand, static_cast<std::size_t>(step.input_count)};
    }
    bool operator==(const Program& other) const;
    std::size_t compute_hash() const;
    void clear();

    AppendBuffer<Step> steps;
    AppendBuffer<int> operands;
    /// The encoded layouts and base slots of those values for which the steps don't determine them.
    AppendBuffer<Index> layouts;
    /// The indices of the steps that directly follow a fence.
    AppendBuffer<int> fences;
    /// The computed values, and views of them, that are still referenced from outside the trace.
    AppendBuffer<int> live_slots;
};

}  // namespace xg::detail
