// The description of a primitive that the tape, the compiler and the backends share.
#pragma once

#include <xgrad/autodiff/ir/params.hpp>
#include <xgrad/autodiff/ir/tensor.hpp>

#include <span>

namespace xg::detail {

/// A primitive's index in `primitives::List`.
enum class Op : std::uint16_t {};

/// How a backend runs a primitive.
enum class PrimitiveKind : std::uint8_t {
    view,         ///< no kernel: another layout over the same storage
    elementwise,  ///< a formula applied to each element, with broadcasting
    reduce,       ///< a binary formula that reduces runs along one axis
    matmul,       ///< matrix multiplication
    standalone,   ///< a dedicated kernel
};

/// The values that the tape saves for a derivative rule: bit `i` for input `i`, and one bit for the result.
inline constexpr unsigned save_nothing = 0;
inline constexpr unsigned save_first = 1;
inline constexpr unsigned save_second = 2;
inline constexpr unsigned save_inputs = 7;
inline constexpr unsigned save_result = 8;

struct BackwardContext;

struct PrimitiveInfo {
    const char* name;
    PrimitiveKind kind;
    unsigned saved_mask;
    /// The derivative rule, which gives the gradient of one input. Null if the result is not differentiable.
    Tensor (*gradient)(const BackwardContext&);
    /// Bit `i` is set if input `i` receives no gradient.
    unsigned constant_inputs;

    // For elementwise primitives only.
    bool accepts_integers;    ///< otherwise integers are converted to f32
    unsigned boolean_inputs;  ///< bit `i` is set if input `i` is boolean, whatever the other inputs' dtype
    bool returns_boolean;
    bool has_coefficients;  ///< an optimizer update: the last input is a short vector that every element reads
    int cost;               ///< the time per element, relative to an addition
};

extern const PrimitiveInfo* const primitive_table;

inline const PrimitiveInfo& get_primitive(Op op) { return primitive_table[static_cast<int>(op)]; }

/// Whether a mask over inputs has the bit of input `index`. Masks cover only the first three inputs.
constexpr bool has_input_bit(unsigned mask, std::size_t index) { return index < 3 && ((mask >> index) & 1U) != 0; }

/// One application of a primitive.
struct Instruction {
    Op op;
    std::span<const Tensor* const> inputs;
    PackedParams params{};
};

}  // namespace xg::detail
