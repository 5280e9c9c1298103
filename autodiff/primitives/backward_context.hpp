#pragma once

#include <xgrad/autodiff/ir/instruction.hpp>
#include <xgrad/autodiff/support/slot_map.hpp>

namespace xg::detail {

/// An input or a result of an instruction on a tape.
struct RecordedValue {
    /// The `shape_offset` of an input of a custom op, whose shape the tape doesn't store.
    static constexpr int unknown_shape = -1;

    RecordedValue(TensorId id, Ref<Node> saved, int offset) : tensor(std::move(saved), id), shape_offset(offset) {}

    TensorId id() const { return tensor.id(); }
    void release() { tensor = {{}, id()}; }
    /// `shape_pool` is the tape's list of shapes, in which each rank is followed by that many sizes.
    std::span<const Index> get_shape(const Index* shape_pool) const {
        return {shape_pool + shape_offset + 1, static_cast<std::size_t>(shape_pool[shape_offset])};
    }

    Tensor tensor;  ///< has only an id, unless a derivative rule needs the value
    int shape_offset;
    int adjoint_slot = no_slot;  ///< during a backward pass, where its gradient accumulates if it depends on a source
};

/// The argument of a primitive's derivative rule, which returns the gradient of input `input_index`.
struct BackwardContext {
    template <class Params>
    Params get_params() const {
        return params.as<Params>();
    }
    /// An input or the result is defined only if the primitive's `saved_mask` has its bit.
    const Tensor& input(int index = 0) const { return inputs[index].tensor; }
    const Tensor& result() const { return output.tensor; }
    Shape input_shape(int index) const { return inputs[index].get_shape(shape_pool); }
    /// Sums `gradient` over the axes along which input `input_index` was broadcast. For elementwise primitives the
    /// backward pass does this itself.
    Tensor unbroadcast(Tensor gradient) const;

    const Tensor& upstream;  ///< the gradient of the result
    int input_index;
    Op op;
    const PackedParams& params;
    const RecordedValue* inputs;
    const RecordedValue& output;
    const Index* shape_pool;
    /// A running total over the inputs before `input_index`, which keeps a rule with many inputs linear in time.
    mutable struct {
        int input_count = 0;
        Index total = 0;
    } prefix{};
};

}  // namespace xg::detail
