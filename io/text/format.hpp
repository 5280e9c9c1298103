// String formatting for messages, reports and files.
#pragma once

#include <format>
#include <string>
#include <string_view>

namespace xg {

std::string vformat_text(std::string_view pattern, std::format_args arguments);

/// `std::format` with the formatters instantiated once, in `vformat_text`. Calling `std::format` directly adds seconds
/// of compile time to each translation unit.
template <class... Values>
std::string format_text(std::format_string<const Values&...> pattern, const Values&... values) {
    return vformat_text(pattern.get(), std::make_format_args(values...));
}

template <class Range>
std::string join_values(const Range& values, std::string_view separator) {
    std::string text;
    for (std::string_view prefix; const auto& value : values) {
        text += format_text("{}{}", prefix, value);
        prefix = separator;
    }
    return text;
}

/// The shortest representation that round-trips, preferring fixed notation: 0.0001 and 100000, where "{}" gives 1e-04
/// and 1e+05. Model files store numeric categories in this form.
std::string format_shortest(double number);
std::string format_shortest(float number);

}  // namespace xg
