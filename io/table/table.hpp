// Block-wise reading of tables from plain or gzipped CSV, TSV, npy and IDX files.
#pragma once

#include <xgrad/autodiff/ir/shape.hpp>
#include <xgrad/autodiff/support/error.hpp>

#include <cmath>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace xg::io {

/// CSV dialect options. Everything except the encoding is detected by default.
struct TableOptions {
    /// Any encoding name that iconv accepts.
    std::string encoding = "UTF-8";
    std::optional<char> delimiter{};
    /// The decimal separator: '.' or ','.
    std::optional<char> decimal{};
    /// Whether the first row is a header.
    std::optional<bool> header{};
    /// The number of lines to skip before the table.
    std::optional<Index> skip_lines{};
    /// Additional tokens that mean a missing value.
    std::vector<std::string> missing{};
};

/// A block of rows.
struct Rows {
    Index size() const { return std::ssize(lines); }
    /// NaN where the cell is missing, or is not a number.
    double number(Index row, Index column) const { return numbers[static_cast<std::size_t>(row * columns + column)]; }
    /// The cell's text, without quotes and surrounding spaces. Empty for a missing cell and for an array's numbers.
    std::string_view text(Index row, Index column) const {
        return texts.empty() ? std::string_view() : texts[static_cast<std::size_t>(row * columns + column)];
    }
    /// Like `text`, but returns a missing cell's token, such as "NA", so that the cell can be copied unchanged.
    std::string_view raw_text(Index row, Index column) const;
    /// Whether the cell is empty, NaN or a missing-value token.
    bool is_missing(Index row, Index column) const {
        return std::isnan(number(row, column)) && text(row, column).empty();
    }

    Index columns = 0;
    std::vector<double> numbers;          ///< (rows, columns)
    std::vector<std::string_view> texts;  ///< (rows, columns), or empty for a plain array
    std::vector<Index> lines;             ///< each row's first line, from 1; for an array, its row number
    /// The (index into `texts`, token) of each missing cell that is not empty, sorted by index.
    std::vector<std::pair<std::size_t, std::string_view>> missing_tokens{};
};

/// The table's column names and shape, which are known before the first row is read.
struct TableHead {
    /// One per column. Without a header they are "1", "2" and so on.
    std::vector<std::string> names;
    bool has_header = false;
    /// Whether the file is npy or IDX.
    bool is_array = false;
    /// An array's shape without its first axis; columns are in row-major order. For a text file, (columns).
    Shape row_shape;
    /// Whether an array's element type is uint8.
    bool is_uint8 = false;
    /// The header's cells, which may be empty or duplicated. Empty without a header.
    std::vector<std::string> raw_names{};
};

/// Counts of the non-blank lines that the reader skipped automatically.
struct SkippedLines {
    struct Kind {
        void add(Index line) {
            if (count++ == 0) first_line = line;
        }
        Index count = 0;
        Index first_line = 0;
    };
    /// Titles and comments above the table.
    Kind titles;
    /// A row of units below the header.
    Kind units;
    /// Delimiter-only lines that no data row follows, as at the end of a sheet. Other such lines are rows of missing
    /// values.
    Kind empty_rows;
    Kind repeated_headers;
    Kind comments;
};
/// One line, such as "skipped 2 rows of empty cells (first at line 7)". Empty if nothing was skipped.
std::string describe(const SkippedLines& skipped);

/// Reads a table in constant memory. The format is detected from the first bytes, not from the file name.
class TableReader {
public:
    /// "-" is standard input.
    explicit TableReader(const std::filesystem::path& path, const TableOptions& options = {});
    TableReader(TableReader&& other) noexcept;
    TableReader& operator=(TableReader&& other) noexcept;
    ~TableReader();

    /// The columns and their names.
    const TableHead& head() const;
    /// Returns the next block of rows, or null at the end. The block is valid until the next call.
    const Rows* next();
    /// The lines skipped so far.
    const SkippedLines& skipped() const;

    /// Throws an `Error` that names the file and, if given, `line` and `column` (from 0), with `options` as its hints.
    [[noreturn]] void fail(const std::string& message, std::optional<Index> line = {}, std::optional<Index> column = {},
                           std::vector<OptionHint> options = {}) const;

    class Format;

private:
    std::unique_ptr<Format> format_;
};

/// A cell's number and text, as in `Rows`.
struct Cell {
    double number;
    std::string_view text;
};
/// Parses one cell by the rules of a CSV file with decimal points, for data that does not come from a file.
Cell parse_cell(std::string_view text);

}  // namespace xg::io
