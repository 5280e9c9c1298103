// Detection of header and units rows, and deduplication of column names.
#pragma once

#include <xgrad/io/csv/sample.hpp>

namespace xg::detail {

enum class RowRole : std::uint8_t { data, header, ambiguous };

/// Classifies the first of `records` by comparing it with the others.
RowRole classify_first_row(std::span<const Record> records);

/// Whether the first of `rows` has units above numeric columns, and no cell that could be data.
bool starts_with_units(std::span<const Record> rows);

/// Returns a unique name per header cell. As in pandas, an empty cell becomes "Unnamed: 0" and a second "x" becomes
/// "x.1".
std::vector<std::string> make_unique_names(const std::vector<std::string>& header);

}  // namespace xg::detail
