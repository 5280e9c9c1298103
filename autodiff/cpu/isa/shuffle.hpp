// Cross-lane operations. Transposing a square of vectors and reducing each of them use the same block exchange.
#pragma once

#include <xgrad/autodiff/cpu/isa/vec.hpp>

namespace xg::detail::cpu::XGRAD_ISA {

/// `lanes<T>` vectors of `lanes<T>` elements.
template <class T>
using SquareTile = std::array<Vec<T>, lanes<T>>;

/// In blocks of `Width` lanes: (a0 a1 a2 a3), (b0 b1 b2 b3) become (a0 b0 a2 b2), (a1 b1 a3 b3).
template <int Width, class T>
XGRAD_INLINE void exchange_blocks(Vec<T>& a, Vec<T>& b) {
    [&]<int... I>(std::integer_sequence<int, I...>) XGRAD_INLINED {
        constexpr int count = sizeof...(I);
        const Native<T> x = to_native<T>(a);
        const Native<T> y = to_native<T>(b);
        a = from_native<T>(__builtin_shufflevector(x, y, ((I & Width) != 0 ? I - Width + count : I)...));
        b = from_native<T>(__builtin_shufflevector(x, y, ((I & Width) != 0 ? I + count : I + Width)...));
    }(std::make_integer_sequence<int, lanes<T>>{});
}

template <class T, int Width = lanes<T> / 2>
XGRAD_INLINE void transpose(SquareTile<T>& rows) {
    unroll<lanes<T>>([&](auto row) XGRAD_INLINED {
        if constexpr ((row & Width) == 0) exchange_blocks<Width>(rows[row], rows[row + Width]);
    });
    if constexpr (Width > 1) transpose<T, Width / 2>(rows);
}

/// Lane `i` of the result is the pairwise reduction of the lanes of `rows[i]` by `Op::formula`.
template <class Op, class T, int Width = lanes<T> / 2>
XGRAD_INLINE Vec<T> reduce_each_vector(SquareTile<T>& rows) {
    unroll<Width>([&](auto row) XGRAD_INLINED {
        exchange_blocks<Width>(rows[row], rows[row + Width]);
        rows[row] = Op::formula(rows[row], rows[row + Width]);
    });
    if constexpr (Width > 1) return reduce_each_vector<Op, T, Width / 2>(rows);
    return rows[0];
}

/// Reduces one vector, in the same order as `reduce_each_vector`.
template <class Op, class T, int Width = lanes<T> / 2>
XGRAD_INLINE T reduce_lanes(Vec<T> x) {
    Vec<T> y = x;
    exchange_blocks<Width>(x, y);
    if constexpr (Width > 1) return reduce_lanes<Op, T, Width / 2>(Op::formula(x, y));
    return to_native<T>(Op::formula(x, y))[0];
}

/// Calls `write(row, column, vector)` for the row vectors of `row_count` by `column_count` elements of `source`, whose
/// columns are contiguous. Lanes past `column_count` are zero.
template <class T, class Write>
XGRAD_INLINE void read_transposed(const Block& source, Index row_count, Index column_count, Write&& write) {
    const Index stride = source.column_stride;
    for (Index column = 0; column < column_count; column += lanes<T>) {
        const T* const first = get_element<T>(source, 0, column);
        const Index remaining = column_count - column;
        for_each_vector<T>(row_count, [&](Index row, auto access) XGRAD_INLINED {
            SquareTile<T> square;
            const T* column_data = first + row;
            unroll<lanes<T>>([&](int i) XGRAD_INLINED {
                square[i] = i < remaining ? access.load(column_data) : 0;
                column_data += stride;
            });
            transpose<T>(square);
            unroll<lanes<T>>([&](int i) XGRAD_INLINED {
                if (std::is_same_v<decltype(access), FullVector<T>> || row + i < row_count)
                    write(row + i, column, square[i]);
            });
        });
    }
}

}  // namespace xg::detail::cpu::XGRAD_ISA
