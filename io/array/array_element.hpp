// Element types of array files, and their conversion to tensor dtypes.
#pragma once

#include <xgrad/autodiff/ir/dtype.hpp>

#include <optional>
#include <span>

namespace xg::detail {

struct StoredElement {
    /// `ieee_float` is IEEE 754. The last three are 8-bit floats, named by their exponent and mantissa bits.
    enum Kind : std::uint8_t { bool8, signed_integer, unsigned_integer, ieee_float, bfloat, e4m3, e5m2, e8m0 };

    /// Whether `kind` exists with this `size`.
    bool is_supported() const;
    /// The dtype that this element type is read as by default.
    DType dtype() const;
    /// Whether the stored bytes are already valid elements of `other`, so that no conversion is needed.
    bool has_same_representation(DType other) const;

    Kind kind = ieee_float;
    std::size_t size = 4;  ///< in bytes
    bool big_endian = false;
};

/// Converts `out.size()` stored elements, which may be unaligned. For floating-point elements, `T` must be
/// floating-point.
template <Element T>
void convert_elements(StoredElement element, const unsigned char* stored, std::span<T> out);

/// Returns the stored value of the first element that overflowed in the conversion to i64, if any.
std::optional<std::uint64_t> find_i64_overflow(StoredElement element, std::span<const Index> converted);

}  // namespace xg::detail
