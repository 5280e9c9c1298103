#include <xgrad/autodiff/ir/strided_iteration.hpp>
#include <xgrad/autodiff/runtime/value_checks.hpp>
#include <xgrad/autodiff/support/error.hpp>

#include <cmath>

namespace xg::detail {
namespace {

template <class T, class Action>
void for_each_value(const ArrayView& array, Action action) {
    for_each_row(array.shape(), std::array{array.layout->strides}, {}, [&](auto offsets, Index length, auto steps) {
        for (Index i = 0; i < length; ++i) action(array.as<T>()[offsets[0] + i * steps[0]]);
    });
}

/// Branch-free: an index is out of range if it, or `size - 1` minus it, has the sign bit set.
bool are_all_in_range(const ArrayView& indices, Index size) {
    std::uint64_t signs = 0;
    const auto last = static_cast<std::uint64_t>(size - 1);
    for_each_row(indices.shape(), std::array{indices.layout->strides}, {}, [&](auto offsets, Index length, auto steps) {
        const std::uint64_t* const row = indices.as<std::uint64_t>() + offsets[0];
        std::uint64_t row_signs = 0;
        for (Index i = 0; i < (steps[0] == 0 ? 1 : length); ++i)
            row_signs |= row[i * steps[0]] | (last - row[i * steps[0]]);
        signs |= row_signs;
    });
    return signs >> 63 == 0;
}

}  // namespace

void check_index_range(std::string_view function_name, std::string_view description, const ArrayView& indices,
                       Index size) {
    if (are_all_in_range(indices, size)) return;
    for_each_value<Index>(indices, [&](Index index) {
        if (index < 0 || index >= size)
            fail(function_name, description, ' ', index, " is out of range [0, ", size, ')');
    });
}

NonFiniteFlags find_non_finite(const ArrayView& values) {
    NonFiniteFlags flags;
    visit_element_type(values.layout->dtype, [&]<class T>(T) {
        for_each_value<T>(values, [&](T value) {
            flags.has_nan |= std::isnan(value);
            flags.has_infinity |= std::isinf(value);
        });
    });
    return flags;
}

}  // namespace xg::detail
