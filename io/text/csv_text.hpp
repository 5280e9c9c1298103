// Quoting and formula escaping of CSV and TSV cells.
#pragma once

#include <string>
#include <string_view>

namespace xg::detail {

/// Appends `text` as one cell, quoted if it needs quotes or `always_quoted` is set. An apostrophe is inserted wherever
/// a spreadsheet could parse a formula, even if it splits the line at another delimiter. Numbers are not escaped.
void append_csv_text(std::string& line, std::string_view text, char delimiter, bool always_quoted);

/// Removes the apostrophes that `append_csv_text` inserts.
std::string unescape_formulas(std::string_view text, char delimiter);

}  // namespace xg::detail
