// The backend's representation of work, before it has addresses: a step is one instruction, and a job is a group of
// fused steps.
#pragma once

#include <xgrad/autodiff/ir/primitive_list.hpp>

#include <optional>
#include <utility>
#include <vector>

namespace xg::detail::cuda {

/// Threads per block, in every kernel. It must equal `block_size` in kernels/block.cuh.
inline constexpr Index block_size = 256;

struct Operand {
    Layout layout;
    int address_slot;       ///< an index into the address table
    int base_slot;          ///< the value that this is a view of, which an earlier step may hold in registers
    Index offset = 0;       ///< from the slot's address, in bytes
    bool is_local = false;  ///< for an output: only its own job reads it, so it is never stored
};

struct Step {
    std::span<const Operand> get_inputs() const { return std::span(operands).first(input_count); }
    const Layout& get_layout(std::size_t operand_index) const { return operands[operand_index].layout; }
    const Layout& get_output_layout() const { return get_layout(input_count); }
    PrimitiveKind get_kind() const { return get_primitive(op).kind; }
    template <class... Primitives>
    bool is() const {
        return ((op == op_id<Primitives>) || ...);
    }

    Op op;
    PackedParams params;
    std::vector<Operand> operands;  ///< the inputs, the outputs, and then any scratch buffer
    std::size_t input_count;
};

/// A view of a job's elements as (outer, length, inner_size), with the middle axis split into segments.
struct Segmentation {
    bool operator==(const Segmentation&) const = default;

    Index length;
    Index inner_size;
    Index segment_length;
};

/// What steps must agree on to share registers. Each step computes either all `element_count` elements, or one element
/// per segment: a reduction's result, or a value derived from it that is broadcast over the segment again.
struct FusionConstraints {
    /// Empty for a step that cannot be fused.
    static std::optional<FusionConstraints> from_step(const Step& step);

    /// The constraints of one job for both, if that is possible. `other` has at most as many elements as this.
    std::optional<FusionConstraints> merge(const FusionConstraints& other) const;
    Index get_priority() const { return element_count; }

    Index element_count;
    std::optional<Segmentation> segmentation{};
    bool has_matmul = false;
    int step_count = 1;
};

/// Steps that the same thread blocks run: any matmul first, and the rest in program order.
struct Job {
    std::vector<Step> steps;
    std::optional<FusionConstraints> constraints;  ///< empty for a single step that cannot be fused
};

/// The jobs of an unfused step, which may run concurrently: one copy per input for `Cat`, and otherwise one job.
std::vector<Job> make_unfused_jobs(const Step& step);

/// The layout of the scratch buffer that `step` needs, if any.
std::optional<Layout> get_scratch_layout(const Step& step);

/// The distance in elements between the lowest and the highest address of a layout that is not empty.
Index compute_offset_range(const Layout& layout);

/// The sizes and strides of the same elements with the fewest axes.
std::pair<Shape, Strides> coalesce_strides(const Shape& shape, const Strides& strides);

/// The sizes and strides of a batched matmul, with its transposes applied.
struct MatmulGeometry {
    /// The outer axis is the rows of A, or the columns of B.
    struct Matrix {
        Index outer_size;
        Index outer_stride;
        Index k_stride;
        Strides batch_strides;
    };

    static MatmulGeometry from_step(const Step& step);

    Shape batch_shape;
    Index k_size;
    Matrix a;
    Matrix b;
};

}  // namespace xg::detail::cuda
