// Formats the page's text, numbers and containers. Arguments and results are HTML, unless noted.
#pragma once

#include <xgrad/autodiff/ir/dtype.hpp>

#include <string>
#include <string_view>

namespace xg::train::report {

/// Escapes plain `text`, truncates it to `max_length` characters, and isolates its bidirectional formatting.
std::string escape_text(std::string_view text, std::size_t max_length = 80);

/// Formats with four significant digits, or as an integer from 1,000 to a billion.
std::string format_number(double number);
/// Formats as "60,000".
std::string format_integer(Index count);
/// Formats as "1 row" or "60,000 rows".
std::string format_count(Index count, std::string_view noun);
/// Formats as "4.5%".
std::string format_percent(double fraction);

/// Renders a horizontal bar that is filled to `fraction`.
std::string render_meter(double fraction);
/// Renders a section with a heading and an optional explanation.
std::string render_card(std::string_view heading, std::string_view explanation, std::string_view body);
/// Renders cards side by side, wrapping as needed.
std::string render_card_row(std::string_view cards);
/// Renders the complete document with its style sheet. `title` is plain text.
std::string render_page(std::string_view title, std::string_view body);

}  // namespace xg::train::report
