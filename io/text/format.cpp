#include <xgrad/io/text/format.hpp>

#include <array>
#include <charconv>
#include <cmath>

namespace xg {
namespace {

template <class Real>
std::string format_fixed_below(Real limit, Real number) {
    const bool is_fixed = number == 0 || (std::abs(number) >= static_cast<Real>(1e-4) && std::abs(number) < limit);
    const auto notation = is_fixed ? std::chars_format::fixed : std::chars_format::scientific;
    std::array<char, 32> digits;
    return {digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), number, notation).ptr};
}

}  // namespace

std::string vformat_text(std::string_view pattern, std::format_args arguments) {
    return std::vformat(pattern, arguments);
}

std::string format_shortest(double number) { return format_fixed_below(1e16, number); }
std::string format_shortest(float number) { return format_fixed_below(0x1p24F, number); }

}  // namespace xg
