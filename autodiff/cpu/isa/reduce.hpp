// Generates the loops of a reduction from its formula. The order of operations within a run depends only on its length.
#pragma once

#include <xgrad/autodiff/cpu/isa/math.hpp>
#include <xgrad/autodiff/cpu/isa/shuffle.hpp>

namespace xg::detail::cpu::XGRAD_ISA {

template <class P, class T>
class ReduceKernel {
public:
    /// Reduces each run of each row to one element.
    [[gnu::flatten]] static void rows(const Step& step, const Block* blocks, Index row_count, Index column_count) {
        const Block input = blocks[step.block_indices[0]];
        const Block output = blocks[step.block_indices[1]];
        Index row = 0;
        // The last tile of long rows may be narrow too, but its outputs are not contiguous.
        const bool has_contiguous_output = output.row_stride == 1;
        if (has_contiguous_output && column_count <= lanes<T>) {
            const PartialVector<T> access(column_count);
            row = reduce_square_tiles(input, output, row_count,
                                      [&](const T* first) { return access.load(first, identity_element); });
        } else if (has_contiguous_output && column_count <= step.run_length && row_count >= lanes<T>) {
            row = reduce_square_tiles(input, output, row_count,
                                      [&](const T* first) { return reduce_to_vector(first, column_count); });
        }
        for (; row < row_count; ++row) {
            T* result = get_element<T>(output, row);
            for (Index column = 0; column < column_count; column += step.run_length) {
                *result++ = reduce_lanes<P>(reduce_to_vector(get_element<T>(input, row) + column,
                                                             min_index(column_count - column, step.run_length)));
            }
        }
    }

    /// Reduces each run of rows to one row.
    [[gnu::flatten]] static void columns(const Step& step, const Block* blocks, Index row_count, Index column_count) {
        const Block input = blocks[step.block_indices[0]];
        const Block output = blocks[step.block_indices[1]];
        for (Index row = 0, result = 0; row < row_count; row += step.run_length, ++result) {
            const Index count = min_index(row_count - row, step.run_length);
            const T* source = get_element<T>(input, row);
            T* destination = get_element<T>(output, result);
            // Several vectors at once give more independent chains, and read adjacent cache lines of each row.
            constexpr int vector_count = sizeof(Vec<T>) == 64 ? 4 : 2;
            constexpr Index width = vector_count * lanes<T>;
            for (Index remaining = column_count; remaining >= width;
                 remaining -= width, source += width, destination += width) {
                const auto reduced = accumulate<vector_count>(source, input.row_stride, count, FullVector<T>{});
                unroll<vector_count>([&](int v) { reduced[v].store(destination + v * lanes<T>); });
            }
            for_each_vector<T>(column_count % width, [&](Index column, auto access) {
                access.store(destination + column, accumulate<1>(source + column, input.row_stride, count, access)[0]);
            });
        }
    }

    /// Reduces `step.run_length` rows to the tile's single row.
    [[gnu::flatten]] static void all_rows(const Step& step, const Block* blocks, Index /*row_count*/,
                                          Index column_count) {
        columns(step, blocks, step.run_length, column_count);
    }

    /// Reduces `count` elements to one vector.
    static Vec<T> reduce_to_vector(const T* first, Index count) {
        if (count <= lanes<T>) return PartialVector<T>(count).load(first, identity_element);
        const Index full_vector_count = count / lanes<T>;
        const Vec<T> tail =
            PartialVector<T>(count % lanes<T>).load(first + full_vector_count * lanes<T>, identity_element);
        return P::formula(accumulate<1>(first, lanes<T>, full_vector_count, FullVector<T>{})[0], tail);
    }

private:
    static constexpr T identity_element = P::template identity_element<T>;

    /// Reduces `count` rows of `Width` vectors, `stride` elements apart, in four chains to hide the latency.
    template <int Width>
    static std::array<Vec<T>, Width> accumulate(const T* first, Index stride, Index count, auto access) {
        std::array<std::array<Vec<T>, Width>, 4> chains;
        unroll<4>([&](int k) { unroll<Width>([&](int v) { chains[k][v] = identity_element; }); });
        const auto add_row = [&](int k) {
            unroll<Width>([&](int v) { chains[k][v] = P::formula(chains[k][v], access.load(first + v * lanes<T>)); });
            first += stride;
        };
        for (; count >= 4; count -= 4) unroll<4>(add_row);
        for (; count > 0; --count) add_row(0);
        unroll<Width>([&](int v) {
            chains[0][v] = P::formula(P::formula(chains[0][v], chains[1][v]), P::formula(chains[2][v], chains[3][v]));
        });
        return chains[0];
    }

    /// Reduces `lanes<T>` rows at a time, and returns the number of rows reduced.
    static Index reduce_square_tiles(const Block& input, const Block& output, Index row_count, auto load_row) {
        Index row = 0;
        for (; row + lanes<T> <= row_count; row += lanes<T>) {
            SquareTile<T> square;
            const T* first = get_element<T>(input, row);
#pragma GCC unroll 16
            for (int i = 0; i < lanes<T>; ++i, first += input.row_stride) square[i] = load_row(first);
            reduce_each_vector<P, T>(square).store(get_element<T>(output, row));
        }
        return row;
    }
};

}  // namespace xg::detail::cpu::XGRAD_ISA
