#pragma once

#include <xgrad/io/csv/fast_number.hpp>
#include <xgrad/io/csv/layout_detection.hpp>
#include <xgrad/io/csv/number_parser.hpp>
#include <xgrad/io/table/table_format.hpp>

namespace xg::detail {

/// Classifies cells as numbers, text or missing values. Each column's decimal separator is fixed by the first cells
/// that reveal it.
class CellReader {
public:
    /// `format` reports errors, and must outlive the reader.
    CellReader(const CsvLayout& layout, char delimiter, const io::TableOptions& options,
               const io::TableReader::Format& format);

    /// `text` must come from `Tokenizer::read_cell`. Throws if the cell is ambiguous or contradicts its column's
    /// decimal separator.
    io::Cell read_cell(std::string_view text, std::size_t column, Index line);

    /// The decimal separator to pass to `try_parse_fast_number`, per column.
    const char* fast_path_decimals() const { return fast_path_decimals_.data(); }
    /// Whether `try_scan_fast_text` applies, per column.
    const char* fast_text_flags() const { return fast_text_flags_.data(); }
    /// Replaces sentinel numbers from `TableOptions::missing`, such as -999, with missing values.
    void mask_missing_numbers(io::Rows& rows) const;

private:
    struct ColumnState {
        char decimal = unknown_decimal;
        /// Whether a single separator, as in 1.234 under a decimal comma, is known to group thousands.
        bool has_thousands = false;
        /// Whether the column has both 1.234 and 56, which fixed three-decimal output would not produce.
        bool may_have_thousands = false;
        bool has_numbers = false;
        bool has_text = false;
    };

    void set_decimal(std::size_t column, char decimal);
    double resolve_number(const NumberCandidates& candidates, std::string_view text, std::size_t column, Index line);

    const io::TableReader::Format& format_;
    char delimiter_;
    bool is_decimal_given_;
    /// The decimal separator of all sampled numeric columns, if they agree.
    char common_decimal_ = unknown_decimal;
    std::vector<ColumnState> columns_;
    std::string fast_path_decimals_;
    std::vector<char> fast_text_flags_;
    std::vector<std::string> missing_tokens_;
    std::vector<double> missing_numbers_;
};

/// Throws unless `text` is valid UTF-8.
void require_utf8(std::string_view text, const io::TableReader::Format& format, Index line, Index column);

}  // namespace xg::detail
