#pragma once

#include <xgrad/io/csv/sample.hpp>
#include <xgrad/io/table/table_format.hpp>

namespace xg::detail {

/// The position of the table within a `Sample`.
struct CsvLayout {
    /// One raw name per column, or empty without a header.
    std::vector<std::string> header;
    /// The header's record, if there is one.
    const Record* header_record = nullptr;
    /// The sample's data rows.
    std::span<const Record> rows;
    std::size_t column_count = 0;
    /// The row of units below the header, if there is one.
    const Record* units_record = nullptr;
};

/// Skips titles and comments, but never a record that could be data. `sample` must not be empty.
CsvLayout detect_layout(const Sample& sample, const io::TableOptions& options, const io::TableReader::Format& format);

}  // namespace xg::detail
