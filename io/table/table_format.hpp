// The interface that `TableReader` requires of each file format.
#pragma once

#include <xgrad/io/file/input_file.hpp>
#include <xgrad/io/table/table.hpp>

namespace xg::io {

/// A subclass's constructor reads the file up to the first row, and fills `head`.
class TableReader::Format {
public:
    explicit Format(detail::InputFile input_file) : file(std::move(input_file)) {}
    Format(const Format&) = delete;
    Format& operator=(const Format&) = delete;
    virtual ~Format() = default;

    /// Returns at least one row, or null on every call at the end of the file.
    virtual const Rows* next() = 0;

    /// As `TableReader::fail`.
    [[noreturn]] void fail(const std::string& message, std::optional<Index> line = {}, std::optional<Index> column = {},
                           std::vector<OptionHint> options = {}) const;

    detail::InputFile file;
    TableHead head;
    SkippedLines skipped;
};

}  // namespace xg::io

namespace xg::detail {

inline constexpr std::size_t max_table_columns = 250'000;

/// Each expects `file` at offset 0.
std::unique_ptr<io::TableReader::Format> open_csv_table(InputFile file, const io::TableOptions& options);
std::unique_ptr<io::TableReader::Format> open_npy_table(InputFile file);
std::unique_ptr<io::TableReader::Format> open_idx_table(InputFile file);

}  // namespace xg::detail
