// Copies between any strides and dtypes.
#pragma once

#include <xgrad/autodiff/cpu/isa/shuffle.hpp>

#include <limits>

namespace xg::detail::cpu::XGRAD_ISA {

/// A float outside the integer range, or NaN, converts to the lowest integer, as in PyTorch on x86.
template <class To, class From>
XGRAD_INLINE To convert(From value) {
    if constexpr (std::is_same_v<To, Index> && std::is_floating_point_v<From>) {
        constexpr Index lowest = std::numeric_limits<Index>::lowest();
        if (!(value > -0x1p63 && value < 0x1p63)) return lowest;
    }
    return static_cast<To>(value);
}

/// Copies with vector instructions. Returns false, without copying, if the strides don't allow that.
template <class T>
XGRAD_INLINE bool copy_vectors(const Block& source, const Block& destination, Index row_count, Index column_count) {
    const auto copy_rows = [&](auto read) XGRAD_INLINED {
        if (column_count < lanes<T>) {
            const PartialVector<T> access(column_count);
            for (Index row = 0; row < row_count; ++row)
                access.store(get_element<T>(destination, row), read(get_element<T>(source, row), 0, access));
            return;
        }
        for (Index row = 0; row < row_count; ++row) {
            for_each_vector<T>(column_count, [&](Index column, auto access) {
                access.store(get_element<T>(destination, row) + column,
                             read(get_element<T>(source, row), column, access));
            });
        }
    };
    if (destination.column_stride != 1) return false;
    if (source.column_stride == 1) {
        copy_rows([](const T* row, Index column, auto access) { return access.load(row + column); });
    } else if (source.column_stride == 0) {
        copy_rows([](const T* row, Index /*column*/, auto /*access*/) { return Vec<T>(*row); });
    } else if (source.row_stride == 1 && row_count > 1) {
        const Index full_width = column_count - column_count % lanes<T>;
        T* const first = get_element<T>(destination);
        const Index stride = destination.row_stride;
        read_transposed<T>(source, row_count, full_width, [&](Index row, Index column, Vec<T> values) {
            values.store(first + row * stride + column);
        });
        const Block tail{reinterpret_cast<std::byte*>(get_element<T>(source, 0, full_width)), 1, source.column_stride};
        const PartialVector<T> access(column_count - full_width);
        read_transposed<T>(tail, row_count, column_count - full_width, [&](Index row, Index /*column*/, Vec<T> values) {
            access.store(first + row * stride + full_width, values);
        });
    } else {
        return false;
    }
    return true;
}

template <class From, class To>
[[gnu::flatten]] void copy(const Step& step, const Block* blocks, Index row_count, Index column_count) {
    const Block source = blocks[step.block_indices[0]];
    const Block destination = blocks[step.block_indices[1]];
    if constexpr (std::is_same_v<From, To> && !std::is_same_v<To, bool>) {
        if (copy_vectors<To>(source, destination, row_count, column_count)) return;
    }
    // Compilers vectorize loops over bytes, but not over bools.
    using Source = std::conditional_t<std::is_same_v<From, bool>, std::uint8_t, From>;
    for (Index row = 0; row < row_count; ++row) {
        const Source* const source_row = get_element<Source>(source, row);
        To* const destination_row = get_element<To>(destination, row);
        const auto copy_with_stride = [&](Index stride) XGRAD_INLINED {
#pragma omp simd
            for (Index column = 0; column < column_count; ++column)
                destination_row[column] = convert<To>(source_row[column * stride]);
        };
        if (source.column_stride == 1 && destination.column_stride == 1) {
            copy_with_stride(1);
        } else if (source.column_stride == 0 && destination.column_stride == 1) {
            copy_with_stride(0);
        } else if (std::is_same_v<From, To> && source.column_stride == -1 && destination.column_stride == 1) {
            copy_with_stride(-1);
        } else if (std::is_same_v<From, To> && source.column_stride == 2 && destination.column_stride == 1) {
            copy_with_stride(2);
        } else {
            for (Index column = 0; column < column_count; ++column)
                destination_row[column * destination.column_stride] =
                    convert<To>(source_row[column * source.column_stride]);
        }
    }
}

template <class T>
[[gnu::flatten]] void pad_to_vector(const Step& step, const Block* blocks, Index /*row_count*/, Index column_count) {
    const Block& source = blocks[step.block_indices[0]];
    LaneArray<T> values(0);
    if (source.column_stride == 1)
        return PartialVector<T>(column_count)
            .load(get_element<T>(source))
            .store(get_element<T>(blocks[step.block_indices[1]]));
    for (Index column = 0; column < column_count; ++column)
        values.elements[column] = *get_element<T>(source, 0, column);
    values.to_vec().store(get_element<T>(blocks[step.block_indices[1]]));
}

}  // namespace xg::detail::cpu::XGRAD_ISA
