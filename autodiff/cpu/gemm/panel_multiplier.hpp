#pragma once

#include <xgrad/autodiff/cpu/gemm/gemm.hpp>
#include <xgrad/autodiff/cpu/gemm/sum_tree.hpp>

#include <utility>

namespace xg::detail::cpu {

/// Runs the GEMM kernel for a convolution, one panel at a time. An operand is packed or rounded only when it changes.
class PanelMultiplier {
public:
    /// The most terms that one call of the GEMM kernel adds.
    static constexpr Index max_sequential_term_count = 512;

    /// `c` is (row_count, column_count), and the product of `a` and `b` has `inner_size` terms.
    struct Operands {
        Block a;
        Block b;
        Block c;
        Index row_count;
        Index column_count;
        Index inner_size;
    };

    /// `a_is_weight` means that A is the weight, and that the rows of B are full vectors.
    PanelMultiplier(const GemmKernels& kernels, DType dtype, bool a_is_weight)
        : kernels_(kernels), dtype_(dtype), element_bytes_(get_dtype_size(dtype)), a_is_weight_(a_is_weight) {}

    /// The number of terms that one call of `multiply` contributes to its `SumTree`.
    static Index count_blocks(Index inner_size) { return divide_up(inner_size, max_sequential_term_count); }

    const GemmKernels& kernels() const { return kernels_; }
    /// Whether operands are rounded to bfloat16.
    bool uses_bf16() const { return kernels_.pack_bf16_pairs != nullptr; }

    /// `packed_b` must hold one B. With bfloat16, `paired_a` must hold the entire weight, or one A that is not a
    /// weight. `sum_levels` must hold the levels of the `SumTree` of one C.
    void set_scratch(std::byte* packed_b, std::byte* paired_a, std::byte* sum_levels) {
        packed_b_ = packed_b;
        paired_a_ = paired_a;
        sum_levels_ = sum_levels;
    }
    /// Call this after overwriting the last B.
    void invalidate_packed_b() { last_packed_ = nullptr; }
    /// Starts a panel. Only the first panel rounds the weight, so all must use the same blocks of it in the same order.
    void rewind_weights() { weight_offset_ = 0; }
    /// The next `multiply` or `accumulate` issues these prefetches.
    void set_prefetches(const PrefetchQueue& prefetches) { prefetches_ = prefetches; }

    /// c = bias + a @ b. Consecutive calls may cover one range of K each: `is_first` and `is_last` mark the ends.
    void multiply(const Operands& operands, const Block& bias = {}, bool is_first = true, bool is_last = true) {
        const bool should_pack = update_last_packed(operands.b);
        if (is_first) block_count_ = 0;
        const SumTree tree{dtype_, operands.c, operands.row_count, operands.column_count, sum_levels_};
        for (Index k = 0; k < operands.inner_size; k += max_sequential_term_count, ++block_count_) {
            Operands block = operands;
            block.a.data += k * block.a.column_stride * element_bytes_;
            block.b.data += k * block.b.row_stride * element_bytes_;
            block.inner_size = std::min(max_sequential_term_count, operands.inner_size - k);
            tree.carry(block_count_);
            multiply_block(block, block_count_ == 0 ? bias : Block{}, block_count_ == 0 ? Block{} : block.c,
                           packed_b_ + k * round_up(block.column_count, 16) * element_bytes_, should_pack);
        }
        if (is_last) tree.collect(block_count_ - 1);
    }

    /// c += a @ b, for an `inner_size` of at most `max_sequential_term_count`.
    void accumulate(const Operands& operands) {
        multiply_block(operands, {}, operands.c, packed_b_, update_last_packed(operands.b));
    }

private:
    /// Returns whether `b` differs from the last B.
    bool update_last_packed(const Block& b) { return std::exchange(last_packed_, b.data) != b.data; }

    void multiply_block(const Operands& operands, const Block& initial_sums, const Block& addend, std::byte* packed_b,
                        bool should_pack) {
        auto [a, b, c, row_count, column_count, inner_size] = operands;
        const bool is_packed = uses_bf16() || !a_is_weight_;
        if (is_packed) {
            if (should_pack) kernels_.pack(b, inner_size, column_count, packed_b);
            b.data = packed_b;
        }
        if (uses_bf16()) {
            const Block pairs = make_bf16_pair_block(a, row_count, inner_size, paired_a_ + weight_offset_);
            if (weight_offset_ >= rounded_weight_bytes_) kernels_.pack_bf16_pairs(a, pairs, row_count, inner_size);
            a = pairs;
            inner_size = divide_up(inner_size, 2);
            if (a_is_weight_)
                rounded_weight_bytes_ =
                    std::max(rounded_weight_bytes_, weight_offset_ += row_count * inner_size * element_bytes_);
        }
        constexpr Index register_block_bytes = 1536;  // the bytes of `c` that the microkernel keeps in registers
        const Index step_count =
            inner_size * divide_up(row_count * column_count * element_bytes_, register_block_bytes);
        const Index interval = std::clamp<Index>(step_count * 3 / 4 / (prefetches_.end - prefetches_.next + 1), 1,
                                                 std::min<Index>(inner_size, 32));
        kernels_.multiply({a, b, initial_sums, addend, c, row_count, column_count, inner_size, is_packed,
                           std::exchange(prefetches_, {}), interval});
    }

    const GemmKernels& kernels_;
    DType dtype_;
    Index element_bytes_;
    bool a_is_weight_;
    std::byte* packed_b_ = nullptr;
    std::byte* paired_a_ = nullptr;
    std::byte* sum_levels_ = nullptr;
    const std::byte* last_packed_ = nullptr;
    Index block_count_ = 0;           ///< the blocks of K that the current C has received
    Index weight_offset_ = 0;         ///< into `paired_a_`, in bytes, for the current panel
    Index rounded_weight_bytes_ = 0;  ///< the prefix of `paired_a_` that is already rounded
    PrefetchQueue prefetches_{};
};

}  // namespace xg::detail::cpu
