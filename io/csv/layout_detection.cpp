#include <xgrad/io/csv/cell_parser.hpp>
#include <xgrad/io/csv/header_detection.hpp>
#include <xgrad/io/csv/layout_detection.hpp>
#include <xgrad/io/text/scanner.hpp>
#include <xgrad/io/text/utf8.hpp>

#include <algorithm>
#include <set>

namespace xg::detail {
namespace {

class LayoutDetector {
public:
    LayoutDetector(const Sample& sample, const io::TableOptions& options, const io::TableReader::Format& format)
        : sample_(sample), records_(sample.records), options_(options), format_(format) {
        for (const Record& record : records_) {
            if (record.width() != sample.width || record.is_comment()) continue;
            trimmed_width_ = std::max(trimmed_width_, record.get_trimmed_width());
        }
    }

    CsvLayout detect() const {
        // `body_index` is the first record that has the table's shape.
        std::size_t body_index = 0;
        while (body_index + 1 < records_.size() && may_be_title(body_index)) ++body_index;
        const bool has_header_row = classify_first_row(records_.subspan(body_index)) == RowRole::header;
        if (options_.skip_lines) body_index = std::min<std::size_t>(body_index, has_header_row ? 0 : 1);
        if (has_header_row && can_follow_titles(body_index)) return make_layout(body_index);

        if (body_index > 0 && options_.header != false) {
            if (auto layout = try_commented_header(body_index)) return *layout;
            if (auto layout = try_row_names(body_index)) return *layout;
        }
        std::size_t first = 0;
        while (first < body_index && !options_.skip_lines && is_definitely_title(first)) ++first;
        return make_layout(first);
    }

private:
    bool may_be_title(std::size_t index) const {
        const Record& record = records_[index];
        if (record.is_comment() || record.is_malformed) return true;
        if (record.get_trimmed_width() > sample_.width || record.width() < trimmed_width_) return true;
        if (record.kinds[0] != CellKind::text) return false;
        // A spreadsheet pads titles with delimiters, and leaves empty cells between the names of column groups.
        const auto nonempty_count = record.width() - static_cast<std::size_t>(std::ranges::count(record.cells, ""));
        if (nonempty_count < trimmed_width_ && (nonempty_count == 1 || is_text_header(index + 1))) return true;
        if (nonempty_count < trimmed_width_ && nonempty_count == 2 && records_[index + 1].get_trimmed_width() <= 2)
            return true;
        // A title as wide as the table is followed by a blank line.
        return records_[index + 1].follows_blank && is_text_header(index + 1);
    }

    /// In an all-text table any row resembles a header, so the records above it must clearly be titles.
    bool can_follow_titles(std::size_t body_index) const {
        const auto is_one_cell = [](const Record& record) {
            return record.is_comment() || (record.get_trimmed_width() <= 1 && !record.is_malformed);
        };
        return is_text_header(body_index) || records_[body_index].follows_blank ||
               records_[body_index].count(CellKind::number) > 0 ||
               std::ranges::all_of(records_.first(body_index), is_one_cell);
    }

    /// Whether a record is all text and lies above a numeric column.
    bool is_text_header(std::size_t index) const {
        const Record& record = records_[index];
        if (record.count(CellKind::text) + 1 < trimmed_width_ || record.count(CellKind::number) > 0) return false;
        for (std::size_t column = 0; column < record.width(); ++column) {
            if (record.kinds[column] == CellKind::text && is_numeric_column(records_.subspan(index + 1), column))
                return true;
        }
        return false;
    }

    /// Whether a record is a title even though no header follows it.
    bool is_definitely_title(std::size_t index) const {
        const Record& record = records_[index];
        if (record.is_comment()) return true;
        if (record.is_malformed || record.kinds[0] != CellKind::text) return false;
        if (record.text[0] == '#' && record.width() != sample_.width) return true;
        if (record.get_trimmed_width() > 1) return false;
        return is_numeric_column(records_.subspan(index + 1), 0) ||
               (record.width() == 1 && record.cells[0].contains(' '));
    }

    /// numpy.savetxt writes its header as a comment.
    std::optional<CsvLayout> try_commented_header(std::size_t body_index) const {
        const Record& record = records_[body_index - 1];
        if (record.text[0] != '#' || record.is_malformed || record.count(CellKind::number) > 0) return {};
        std::vector<std::string> header(record.cells.begin(), record.cells.end());
        header[0] = trim_spaces(std::string_view(header[0]).substr(1));
        if (sample_.delimiter == ' ' && header[0].empty()) header.erase(header.begin());
        if (header.size() != sample_.width || (header.size() == 1 && header[0].contains(' '))) return {};
        return CsvLayout{header, &record, records_.subspan(body_index), header.size()};
    }

    /// R omits the header cell of its row names, which are distinct strings or integers.
    std::optional<CsvLayout> try_row_names(std::size_t body_index) const {
        const Record& record = records_[body_index - 1];
        const auto rows = records_.subspan(body_index);
        if (record.is_malformed || record.width() + 1 != trimmed_width_ || record.count(CellKind::number) > 0)
            return {};
        if (record.text[0] != '"' && (record.width() < 2 || rows.size() < 2)) return {};
        std::set<std::string_view> seen;
        for (const Record& row : rows) {
            const bool is_name = row.kinds[0] == CellKind::text || has_only_digits(row.cells[0]);
            if (!is_name || !seen.insert(row.cells[0]).second) return {};
        }
        std::vector<std::string> header{""};
        header.insert(header.end(), record.cells.begin(), record.cells.end());
        return CsvLayout{header, &record, rows, header.size()};
    }

    CsvLayout make_layout(std::size_t index) const {
        const auto table = records_.subspan(index);
        const Record& first = table[0];
        // A trailing delimiter on every line does not add a column.
        std::size_t column_count = table.size() > 1 ? first.get_trimmed_width() : first.width();
        for (const Record& record : table)
            column_count = std::max(column_count, std::min(record.get_trimmed_width(), first.width()));
        if (first.is_malformed || !has_header(table))
            return {{}, nullptr, table, std::max<std::size_t>(column_count, 1)};

        if (table.size() == 1) column_count = first.get_trimmed_width();
        std::vector<std::string> header(first.cells.begin(), first.cells.end());
        header.resize(column_count);
        if (starts_with_units(table.subspan(1))) return {header, &first, table.subspan(2), column_count, &table[1]};
        return {header, &first, table.subspan(1), column_count};
    }

    bool has_header(std::span<const Record> table) const {
        if (options_.header) return *options_.header;
        const RowRole role = classify_first_row(table);
        if (role != RowRole::ambiguous) return role == RowRole::header;

        const Record& first = table[0];
        for (std::size_t column = 0; column < first.width(); ++column) {
            if (first.kinds[column] != CellKind::text || !is_numeric_column(table.subspan(1), column)) continue;
            format_.fail(quote_cell(first.cells[column]) + " is not a number, but other cells in its row are",
                         first.line, static_cast<Index>(column),
                         {{"header", "true", "if the row is a header"}, {"skip_lines", "", "if it is a title"}});
        }
        format_.fail(quote_cell(first.text.substr(0, first.text.find_first_of("\r\n"))) + " may be a header or data",
                     first.line, {}, {{"header", "true"}, {"header", "false"}});
    }

    const Sample& sample_;
    std::span<const Record> records_;
    const io::TableOptions& options_;
    const io::TableReader::Format& format_;
    /// The table's width, excluding trailing columns that are empty in all rows.
    std::size_t trimmed_width_ = 0;
};

}  // namespace

CsvLayout detect_layout(const Sample& sample, const io::TableOptions& options, const io::TableReader::Format& format) {
    return LayoutDetector(sample, options, format).detect();
}

}  // namespace xg::detail
