// The sample of a file's first records, and delimiter detection.
#pragma once

#include <xgrad/io/csv/tokenizer.hpp>
#include <xgrad/io/table/table_format.hpp>

#include <span>

namespace xg::detail {

enum class CellKind : std::uint8_t { missing, number, text };

/// One CSV record: a line, or several lines if a quoted cell spans them.
struct Record {
    std::size_t width() const { return cells.size(); }
    /// The width, excluding trailing empty cells.
    std::size_t get_trimmed_width() const;
    std::size_t count(CellKind kind) const;
    bool is_comment() const { return is_comment_line(text.data()); }

    /// Includes the line end.
    std::string_view text;
    Index line = 0;
    bool follows_blank = false;
    /// Whether the record has a quoting error or too many cells.
    bool is_malformed = false;
    std::vector<std::string_view> cells;
    std::vector<CellKind> kinds;
};

/// The first non-blank records, split at one delimiter.
class Sample {
public:
    /// `lines` must outlive the sample.
    Sample(std::string_view lines, Index first_line, char cell_delimiter, const io::TableOptions& options);
    Sample(Sample&&) = default;
    Sample& operator=(Sample&&) = default;

    char delimiter;
    std::vector<Record> records;
    /// The most common width.
    std::size_t width = 0;

private:
    Tokenizer tokenizer_;
};

/// Samples `lines` with `options.delimiter` or, if that is unset, with the best-scoring delimiter.
Sample read_sample(std::string_view lines, Index first_line, const io::TableOptions& options,
                   const io::TableReader::Format& format);

/// Whether most non-missing cells of `column` in `records` are numbers.
bool is_numeric_column(std::span<const Record> records, std::size_t column);

}  // namespace xg::detail
