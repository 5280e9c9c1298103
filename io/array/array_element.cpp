#include <xgrad/io/array/array_element.hpp>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>

static_assert(std::endian::native == std::endian::little, "files are read and written on little-endian machines only");

namespace xg::detail {
namespace {

enum class StoredHalf : std::uint16_t {};
enum class StoredBfloat : std::uint16_t {};
enum class StoredE4M3 : std::uint8_t {};
enum class StoredE5M2 : std::uint8_t {};
enum class StoredE8M0 : std::uint8_t {};
enum class StoredBool : std::uint8_t {};

/// Decodes 1 sign, 5 exponent and 10 mantissa bits. Masks replace branches so that the calling loop vectorizes.
float from_float16(std::uint16_t bits) {
    const std::uint32_t magnitude = bits & 0x7FFFU;
    const std::uint32_t subnormal_mask = magnitude < 0x0400 ? ~0U : 0;
    const std::uint32_t infinity_or_nan = magnitude >= 0x7C00 ? 0x7F80'0000U : 0;
    const auto subnormal = std::bit_cast<std::uint32_t>(static_cast<float>(static_cast<int>(magnitude)) * 0x1p-24F);
    const std::uint32_t normal = (magnitude << 13) + ((127 - 15) << 23);
    const std::uint32_t sign = (bits & 0x8000U) << 16;
    return std::bit_cast<float>(sign | (subnormal & subnormal_mask) | (normal & ~subnormal_mask) | infinity_or_nan);
}

float decode_stored(StoredHalf bits) { return from_float16(static_cast<std::uint16_t>(bits)); }
/// bfloat16 is the upper 16 bits of a float32.
float decode_stored(StoredBfloat bits) { return std::bit_cast<float>(static_cast<std::uint32_t>(bits) << 16); }
/// E5M2 is the upper 8 bits of a float16.
float decode_stored(StoredE5M2 bits) { return from_float16(static_cast<std::uint16_t>(static_cast<int>(bits) << 8)); }
/// E4M3 has an exponent bias 8 less than float16's, and no infinity.
float decode_stored(StoredE4M3 bits) {
    const int sign = static_cast<int>(bits) & 0x80;
    const int magnitude = static_cast<int>(bits) & 0x7F;
    return magnitude == 0x7F ? NAN : 0x1p8F * from_float16(static_cast<std::uint16_t>(sign << 8 | magnitude << 7));
}
/// E8M0 is a power of two.
float decode_stored(StoredE8M0 bits) {
    const int exponent = static_cast<int>(bits);
    return exponent == 0xFF ? NAN : std::ldexp(1.0F, exponent - 127);
}
bool decode_stored(StoredBool byte) { return byte != StoredBool{}; }
auto decode_stored(Number auto number) { return +number; }

/// Calls `function` with a zero of the element's C++ type. Returns false if there is no such type.
bool with_stored_type(StoredElement element, auto function) {
    const auto dispatch_by_size = [&](auto... zeros) {
        return ((sizeof(zeros) == element.size && (function(zeros), true)) || ...);
    };
    switch (element.kind) {
        case StoredElement::bool8:
            return dispatch_by_size(StoredBool{});
        case StoredElement::signed_integer:
            return dispatch_by_size(std::int8_t{}, std::int16_t{}, std::int32_t{}, Index{});
        case StoredElement::unsigned_integer:
            return dispatch_by_size(std::uint8_t{}, std::uint16_t{}, std::uint32_t{}, std::uint64_t{});
        case StoredElement::ieee_float:
            return dispatch_by_size(StoredHalf{}, 0.0F, 0.0, 0.0L);
        case StoredElement::bfloat:
            return dispatch_by_size(StoredBfloat{});
        case StoredElement::e4m3:
            return dispatch_by_size(StoredE4M3{});
        case StoredElement::e5m2:
            return dispatch_by_size(StoredE5M2{});
        case StoredElement::e8m0:
            return dispatch_by_size(StoredE8M0{});
    }
    return false;
}

template <class Stored, bool BigEndian>
Stored load_stored(const unsigned char* first) {
    std::array<unsigned char, sizeof(Stored)> bytes;
    for (std::size_t i = 0; i < bytes.size(); ++i) bytes[i] = first[BigEndian ? bytes.size() - 1 - i : i];
    Stored stored;
    std::memcpy(&stored, BigEndian ? bytes.data() : first, sizeof(Stored));
    return stored;
}

template <class Stored, bool BigEndian, class T>
void convert_span(const unsigned char* stored, std::span<T> out) {
    for (std::size_t i = 0; i < out.size(); ++i) {
        out[i] = static_cast<T>(decode_stored(load_stored<Stored, BigEndian>(stored + i * sizeof(Stored))));
    }
}

}  // namespace

bool StoredElement::is_supported() const {
    return with_stored_type(*this, [](auto) {});
}

DType StoredElement::dtype() const {
    if (kind == signed_integer || kind == unsigned_integer) return i64;
    if (kind == bool8) return boolean;
    return size <= 4 ? f32 : f64;
}

bool StoredElement::has_same_representation(DType other) const {
    const bool is_same_kind = (kind == ieee_float || kind == signed_integer) && other == dtype();
    return is_same_kind && !big_endian && static_cast<Index>(size) == get_dtype_size(other);
}

template <Element T>
void convert_elements(StoredElement element, const unsigned char* stored, std::span<T> out) {
    with_stored_type(element, [&]<class Stored>(Stored) {
        if (element.big_endian) return convert_span<Stored, (sizeof(Stored) > 1)>(stored, out);
        convert_span<Stored, false>(stored, out);
    });
}

template void convert_elements(StoredElement, const unsigned char*, std::span<bool>);
template void convert_elements(StoredElement, const unsigned char*, std::span<Index>);
template void convert_elements(StoredElement, const unsigned char*, std::span<float>);
template void convert_elements(StoredElement, const unsigned char*, std::span<double>);

std::optional<std::uint64_t> find_i64_overflow(StoredElement element, std::span<const Index> converted) {
    if (element.kind != StoredElement::unsigned_integer || element.size != sizeof(Index)) return {};
    const auto wrapped = std::ranges::find_if(converted, [](Index value) { return value < 0; });
    return wrapped == converted.end() ? std::nullopt : std::optional(static_cast<std::uint64_t>(*wrapped));
}

}  // namespace xg::detail
