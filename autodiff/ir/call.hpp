#pragma once

#include <xgrad/autodiff/ir/instruction.hpp>

namespace xg::detail {

/// A layout and the address of its first element. It owns neither.
struct ArrayView {
    const Layout* layout;
    std::byte* data;

    const Shape& shape() const { return layout->shape; }
    template <class T>
    T* as() const {
        return reinterpret_cast<T*>(data);
    }
};

inline ArrayView make_array_view(const Node& node) { return {&node.layout, node.data}; }

/// An instruction with its buffers, which is what a backend runs. Outputs are row-major and not empty.
struct KernelCall {
    Op op;
    PackedParams params;
    std::span<const ArrayView> operands;  ///< the inputs, followed by the outputs
    std::size_t input_count;

    const ArrayView& output() const { return operands[input_count]; }
};

}  // namespace xg::detail
