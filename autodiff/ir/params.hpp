// The compile-time parameters of primitives. Real numbers are passed as tensors instead, so plans don't depend on them.
#pragma once

#include <xgrad/autodiff/ir/shape.hpp>

#include <cstring>

namespace xg::detail {

/// Any primitive's `Params`, type-erased. Tapes and traces store, hash and compare it as three words.
class PackedParams {
public:
    constexpr PackedParams() = default;

    template <class Params>
        requires std::is_aggregate_v<Params>
    PackedParams(const Params& params) {
        static_assert(sizeof(Params) <= sizeof(words_), "Params must fit in 24 bytes");
        if constexpr (!std::is_empty_v<Params>) {
            static_assert(std::has_unique_object_representations_v<Params>,
                          "Params must have no padding and no floats");
            std::memcpy(words_.data(), &params, sizeof(Params));
        }
    }

    /// `Params` must be the type that was packed.
    template <class Params>
    Params as() const {
        Params params;
        std::memcpy(static_cast<void*>(&params), words_.data(), sizeof(Params));
        return params;
    }

    const std::array<Index, 3>& words() const { return words_; }

private:
    std::array<Index, 3> words_{};
};

struct NoParams {};

/// Cat, Gather and ScatterAdd. For Softmax and LogSoftmax the axis is negative, so leading batch axes can be added.
struct AxisParams {
    int axis;
};

struct CopyParams {
    DType input_dtype;
};

/// Slice and SliceBackward: indices `start`, `start + step`, ... along `axis`.
struct SliceParams {
    Index axis;
    Index start;
    Index step;
};

struct PermuteParams {
    /// The permutation that undoes this one, in the first `rank` entries.
    std::array<std::uint8_t, max_rank> inverse_order;
};

/// A reduction as the tape records it.
struct ReduceParams {
    unsigned axis_mask;  ///< bit `i` is set if axis `i` is reduced
};

/// As a `run_length`: reduce all rows of a (length, inner_size) matrix at once. It suits an earlier pass's few results.
inline constexpr Index reduce_all_rows = 0;

/// One pass of a reduction, as a backend runs it. The input is viewed as (outer, length, inner_size), and each run of
/// `run_length` positions along the middle axis is reduced to one.
struct ReducePassParams {
    Index length;
    Index inner_size;
    Index run_length;
};

struct ArgExtremeParams {
    std::uint8_t axis;
    bool is_argmax;
};

struct CumsumParams {
    std::uint8_t axis;
    bool reverse;
};

struct MatmulParams {
    bool transpose_a = false;
    bool transpose_b = false;
    bool allow_bf16 = false;  ///< whether f32 operands may be rounded to bfloat16
    /// If over 1, K is split into this many equal chunks, and the output has a leading axis of their partial sums.
    std::uint8_t split_k_count = 1;
};

struct SolveTriangularParams {
    bool upper;
    bool unitriangular;
};

/// A sliding window along one axis.
struct WindowParams {
    static constexpr Index max_value = 65535;

    std::uint16_t size = 1;
    std::uint16_t stride = 1;
    std::uint16_t dilation = 1;
    std::uint16_t padding = 0;  ///< before the first element; the output's size implies the padding after the last
};

/// Convolution and pooling, forward and backward.
struct ConvParams {
    WindowParams height;
    WindowParams width;
    std::uint32_t group_count = 1;
    bool allow_bf16 = false;
    std::array<std::byte, 3> unused{};  ///< explicit padding
};

enum class Distribution : std::uint8_t {
    uniform,      ///< floats in [0, 1)
    normal,       ///< floats with mean 0 and variance 1
    bernoulli,    ///< booleans, true with probability `parameter`
    integers,     ///< in [0, parameter)
    permutation,  ///< of [0, element count)
};

struct RandomParams {
    Distribution distribution;
};

}  // namespace xg::detail
