#include <xgrad/io/table/table_format.hpp>
#include <xgrad/io/text/format.hpp>
#include <xgrad/io/text/utf8.hpp>

#include <algorithm>

namespace xg::io {
namespace {

using namespace std::string_view_literals;

/// The magic number of a format that users often pass by mistake.
struct UnsupportedFormat {
    std::string_view magic;
    std::string_view message;
    std::size_t offset = 0;
};

constexpr UnsupportedFormat unsupported_formats[] = {
    {"PK\3\4", "the file is a zip archive, such as .xlsx, .ods or .npz: unpack it, or save the table as CSV or npy"},
    {"\xD0\xCF\x11\xE0", "the file is an Excel workbook: save the sheet as CSV"},
    {"PAR1\x15", "the file is a Parquet file: save the table as CSV or npy"},
    {"ARROW1\0"sv, "the file is an Arrow file: save the table as CSV or npy"},
    {"\x89HDF", "the file is an HDF5 file: save the table as CSV or npy"},
    {"MATLAB 5.0 MAT", "the file is a MATLAB file: save the table as CSV or npy"},
    {"SQLite format 3", "the file is an SQLite database: save the table as CSV"},
    {"\0\0\0\0{"sv, "the file is a safetensors file, such as a model, not a table", 4},
    {"\x89PNG", "the file is a PNG image, not a table"},
    {"\xFF\xD8\xFF", "the file is a JPEG image, not a table"},
    {"%PDF-", "the file is a PDF document, not a table"},
    {"1AY&SY", "the file is compressed with bzip2: decompress it, or use gzip", 4},
    {"\3757zXZ", "the file is compressed with xz: decompress it, or use gzip"},
    {"\x28\xB5\x2F\xFD", "the file is compressed with zstd: decompress it, or use gzip"},
    {"ustar\0"sv, "the file is a tar archive: unpack it", 257},
    {"ustar  \0"sv, "the file is a tar archive: unpack it", 257},
};

/// IDX starts with two zero bytes and an element type, which no UTF-32 text does.
bool has_idx_magic(std::string_view start) {
    return start.size() > 2 && start.starts_with("\0\0"sv) && start[2] >= 0x08 && start[2] <= 0x0E;
}

std::unique_ptr<TableReader::Format> open_table(detail::InputFile file, const TableOptions& options) {
    const std::string_view start = file.peek(512);
    if (start.starts_with("\x93NUMPY")) return detail::open_npy_table(std::move(file));
    if (has_idx_magic(start)) return detail::open_idx_table(std::move(file));
    for (const auto& [magic, message, offset] : unsupported_formats) {
        if (start.substr(std::min(offset, start.size())).starts_with(magic)) file.fail(message);
    }
    return detail::open_csv_table(std::move(file), options);
}

}  // namespace

void TableReader::Format::fail(const std::string& message, std::optional<Index> line, std::optional<Index> column,
                               std::vector<OptionHint> options) const {
    std::string location;
    if (line) location = format_text("{} {}", head.is_array ? "row" : "line", *line);
    if (column) {
        location += format_text("{}column {}", line ? ", " : "", *column + 1);
        if (head.has_header && *column < std::ssize(head.names)) {
            location += format_text(" ({})", detail::quote_name(head.names[static_cast<std::size_t>(*column)]));
        }
    }
    file.fail_with_hints(location.empty() ? message : location + ": " + message, std::move(options));
}

std::string_view Rows::raw_text(Index row, Index column) const {
    if (!is_missing(row, column)) return text(row, column);
    const auto cell = static_cast<std::size_t>(row * columns + column);
    const auto token =
        std::ranges::lower_bound(missing_tokens, cell, {}, [](const auto& entry) { return entry.first; });
    return token != missing_tokens.end() && token->first == cell ? token->second : std::string_view();
}

std::string describe(const SkippedLines& skipped) {
    std::string text;
    const auto add = [&](SkippedLines::Kind kind, std::string_view noun, std::string_view suffix) {
        if (kind.count == 0) return;
        const bool is_one = kind.count == 1;
        text += format_text("{} {} {}{}{} ({}line {})", text.empty() ? "skipped" : ",", kind.count, noun,
                            is_one ? "" : "s", suffix, is_one ? "" : "first at ", kind.first_line);
    };
    add(skipped.titles, "line", " above the table");
    add(skipped.units, "row", " of units");
    add(skipped.empty_rows, "row", " of empty cells");
    add(skipped.repeated_headers, "repeat", " of the header");
    add(skipped.comments, "comment", "");
    return text;
}

TableReader::TableReader(const std::filesystem::path& path, const TableOptions& options)
    : format_(open_table(detail::InputFile("TableReader", path), options)) {}
TableReader::TableReader(TableReader&& other) noexcept = default;
TableReader& TableReader::operator=(TableReader&& other) noexcept = default;
TableReader::~TableReader() = default;

const TableHead& TableReader::head() const { return format_->head; }

const Rows* TableReader::next() { return format_->next(); }

const SkippedLines& TableReader::skipped() const { return format_->skipped; }

void TableReader::fail(const std::string& message, std::optional<Index> line, std::optional<Index> column,
                       std::vector<OptionHint> options) const {
    format_->fail(message, line, column, std::move(options));
}

}  // namespace xg::io
