// Generates the loops of an elementwise primitive from its formula.
#pragma once

#include <xgrad/autodiff/cpu/isa/special.hpp>
#include <xgrad/autodiff/cpu/isa/trigonometric.hpp>
#include <xgrad/autodiff/ir/primitive_list.hpp>

namespace xg::detail::cpu::XGRAD_ISA {

template <class P, class T, class = std::make_index_sequence<P::input_count>>
class ElementwiseKernel;

template <class P, class T, std::size_t... I>
class ElementwiseKernel<P, T, std::index_sequence<I...>> {
public:
    [[gnu::flatten]] static void tile(const Step& step, const Block* blocks, Index row_count, Index column_count) {
        const Coefficients coefficients = load_coefficients(step, blocks);
        std::tuple<BroadcastBuffer<Input<I>>...> broadcast_buffers;
        std::tuple readers{Reader<Input<I>>(blocks[step.block_indices[I]], std::get<I>(broadcast_buffers))...};
        std::array<Output*, P::output_count> outputs;
        unroll<P::output_count>(
            [&](int k) { outputs[k] = get_element<Output>(blocks[step.block_indices[first_output + k]]); });
        const auto compute = [&](Index column, auto access) {
            const auto results = evaluate(coefficients, access.load(std::get<I>(readers).get_address(column))...);
            unroll<P::output_count>([&](int k) { access.store(outputs[k] + column, results[k]); });
        };

        while (true) {
            Index column = 0;
            if constexpr (P::cost == 1) {
                for (; column + 4 * lanes<T> <= column_count; column += 4 * lanes<T>) {
                    unroll<4>([&](int v) { compute(column + v * lanes<T>, FullVector<T>{}); });
                }
            }
            for (; column + lanes<T> <= column_count; column += lanes<T>) compute(column, FullVector<T>{});
            if (column < column_count) compute(column, PartialVector<T>(column_count - column));
            if (--row_count == 0) return;
            (std::get<I>(readers).next_row(), ...);
            unroll<P::output_count>(
                [&](int k) { outputs[k] += blocks[step.block_indices[first_output + k]].row_stride; });
        }
    }

    [[gnu::flatten]] static void single_vector(const Step& step, const Block* blocks, Index /*row_count*/,
                                               Index /*column_count*/) {
        const FullVector<T> access;
        const auto results = evaluate(load_coefficients(step, blocks),
                                      access.load(get_element<Input<I>>(blocks[step.block_indices[I]]))...);
        unroll<P::output_count>([&](int k) {
            access.store(get_element<Output>(blocks[step.block_indices[first_output + k]]), results[k]);
        });
    }

private:
    template <std::size_t InputIndex>
    using Input = std::conditional_t<((P::boolean_inputs >> InputIndex) & 1U) != 0, bool, T>;
    using Output = std::conditional_t<P::returns_boolean, bool, T>;
    using Coefficients = std::array<Vec<T>, P::coefficient_count>;
    static constexpr int first_output = P::input_count + (P::coefficient_count > 0 ? 1 : 0);

    /// One value, repeated to fill a vector.
    template <class Stored>
    struct alignas(sizeof(Vec<T>)) BroadcastBuffer {
        BroadcastBuffer() {}  // NOLINT(modernize-use-equals-default): std::tuple would then zero it
        static void fill(Stored* lanes, Stored value) {
            if constexpr (std::is_same_v<Stored, bool>) {
                FullVector<T>().store(lanes, Vec<T>(value) > 0);
            } else {
                Vec<T>(value).store(lanes);
            }
        }
        std::array<Stored, Vec<T>::lanes> lanes;
    };

    /// Iterates over an input. An input with a column stride of 0 is read from a `BroadcastBuffer`, so that one loop
    /// handles both strides.
    template <class Stored>
    class Reader {
    public:
        Reader(const Block& block, BroadcastBuffer<Stored>& broadcast_buffer)
            : source_(get_element<Stored>(block)),
              row_(source_),
              row_stride_(block.row_stride),
              advance_mask_(-block.column_stride) {
            if (advance_mask_ != 0) return;
            row_ = broadcast_buffer.lanes.data();
            BroadcastBuffer<Stored>::fill(row_, *source_);
        }

        const Stored* get_address(Index column) const { return row_ + (column & advance_mask_); }
        void next_row() {
            row_ += row_stride_ & advance_mask_;
            if ((row_stride_ & ~advance_mask_) != 0) BroadcastBuffer<Stored>::fill(row_, *(source_ += row_stride_));
        }

    private:
        Stored* source_;
        Stored* row_;
        Index row_stride_;
        Index advance_mask_;  // all ones for a column stride of 1, and zero for a stride of 0
    };

    static Coefficients load_coefficients(const Step& step, const Block* blocks) {
        Coefficients coefficients;
        unroll<P::coefficient_count>(
            [&](int k) { coefficients[k] = get_element<T>(blocks[step.block_indices[P::input_count]])[k]; });
        return coefficients;
    }

    /// The formula's results, always as an array.
    static auto evaluate(const Coefficients& coefficients, auto... values) {
        if constexpr (P::output_count > 1) {
            return P::formula(values..., coefficients);
        } else if constexpr (P::coefficient_count > 0) {
            return std::array{P::formula(values..., coefficients)};
        } else {
            return std::array{P::formula(values...)};
        }
    }
};

/// An elementwise op on two booleans, computed on full vectors of bytes.
template <class P>
[[gnu::flatten]] void run_logical_op(const Step& step, const Block* blocks, Index row_count, Index column_count) {
    using Bytes = Native<std::uint8_t>;
    constexpr Index width = sizeof(Bytes);
    const Block a = blocks[step.block_indices[0]];
    const Block b = blocks[step.block_indices[1]];
    const Block output = blocks[step.block_indices[2]];
    const auto read = [](const Block& block, Index row, Index column) {
        Bytes bytes = Bytes{} + *get_element<std::uint8_t>(block, row);
        if (block.column_stride != 0) std::memcpy(&bytes, get_element<std::uint8_t>(block, row) + column, width);
        return bytes;
    };
    for (Index row = 0; row < row_count; ++row) {
        std::uint8_t* const destination = get_element<std::uint8_t>(output, row);
        Index column = 0;
        for (; column + width <= column_count; column += width) {
            const Bytes bytes = P::formula(read(a, row, column), read(b, row, column));
            std::memcpy(destination + column, &bytes, width);
        }
        for (; column < column_count; ++column) {
            destination[column] = static_cast<std::uint8_t>(
                P::formula(*get_element<std::uint8_t>(a, row, column), *get_element<std::uint8_t>(b, row, column)));
        }
    }
}

}  // namespace xg::detail::cpu::XGRAD_ISA
