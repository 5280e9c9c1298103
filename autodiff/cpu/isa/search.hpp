// Argmax and argmin: the index of the first element that the reduction `P` selects. NaN takes precedence.
#pragma once

#include <xgrad/autodiff/cpu/isa/reduce.hpp>

namespace xg::detail::cpu::XGRAD_ISA {

template <class P, class T>
class SearchKernel {
public:
    /// Writes one index per row.
    [[gnu::flatten]] static void rows(const Block& values, Index row_count, Index column_count, Index* indices) {
        constexpr Index run_length = 1024;
        for (Index row = 0; row < row_count; ++row) {
            // Only the run that contains the extreme value is read twice.
            const T* const first = get_element<T>(values, row);
            const auto reduce_run = [&](Index column) {
                return Vec<T>(reduce_lanes<P>(ReduceKernel<P, T>::reduce_to_vector(
                    first + column, min_index(column_count - column, run_length))));
            };
            Vec<T> best = reduce_run(0);
            Index start = 0;
            for (Index column = run_length; column < column_count; column += run_length) {
                const Vec<T> extreme = reduce_run(column);
                if (!any(is_better(extreme, best))) continue;
                best = extreme;
                start = column;
            }
            indices[row] = start + find_index(best, first + start, column_count - start);
        }
    }

    /// Writes one index per column, for at most `max_search_width` columns. Indices are tracked in lanes as wide as T.
    [[gnu::flatten]] static void columns(const Block& values, Index row_count, Index column_count, Index* indices) {
        std::array<Vec<T>, max_search_width / lanes<T>> best;
        std::array<Vec<T>, max_search_width / lanes<T>> best_rows;
        for_each_vector<T>(column_count, [&](Index column, auto access) {
            best[column / lanes<T>] = access.load(get_element<T>(values) + column);
            best_rows[column / lanes<T>] = 0;
        });
        for (Index row = 1; row < row_count; ++row) {
            const T* const first = get_element<T>(values, row);
            const Vec<T> row_index = from_native<T>(Native<UnsignedBits<T>>{} + static_cast<UnsignedBits<T>>(row));
            for_each_vector<T>(column_count, [&](Index column, auto access) {
                const std::size_t v = static_cast<std::size_t>(column) / lanes<T>;
                const Vec<T> next = access.load(first + column);
                const Mask<T> is_new_best = is_better(next, best[v]);
                best[v] = select(is_new_best, next, best[v]);
                best_rows[v] = select(is_new_best, row_index, best_rows[v]);
            });
        }
        for (Index column = 0; column < column_count; ++column)
            indices[column] =
                static_cast<Index>(to_native<UnsignedBits<T>>(best_rows[column / lanes<T>])[column % lanes<T>]);
    }

private:
    struct MinOp {
        static Vec<T> formula(Vec<T> a, Vec<T> b) { return select_lesser(a, b); }
    };

    static Mask<T> is_better(Vec<T> next, Vec<T> best) { return ~(P::is_no_better(next, best) | isnan(best)); }

    /// The index of the first occurrence of `extreme`, which must be among the `count` elements.
    static Index find_index(Vec<T> extreme, const T* first, Index count) {
        const auto matches = [&](Vec<T> values) { return (values == extreme) | isnan(values); };
        Index column = 0;
        while (column + lanes<T> < count && !any(matches(Vec<T>::load(first + column)))) column += lanes<T>;
        Native<T> lane_indices{};
        unroll<lanes<T>>([&](int lane) { lane_indices[lane] = static_cast<T>(lane); });
        const Mask<T> is_match = matches(PartialVector<T>(min_index(count - column, lanes<T>)).load(first + column));
        return column +
               static_cast<Index>(reduce_lanes<MinOp>(select(is_match, from_native<T>(lane_indices), lanes<T>)));
    }
};

}  // namespace xg::detail::cpu::XGRAD_ISA
