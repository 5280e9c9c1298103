// The CSV reader: detects the dialect and layout from a sample of the first rows, then streams rows through a buffer.
#include <xgrad/io/csv/cell_reader.hpp>
#include <xgrad/io/csv/decoded_text_buffer.hpp>
#include <xgrad/io/csv/fast_number.hpp>
#include <xgrad/io/csv/fast_text.hpp>
#include <xgrad/io/csv/header_detection.hpp>
#include <xgrad/io/csv/heuristics.hpp>
#include <xgrad/io/csv/layout_detection.hpp>
#include <xgrad/io/csv/line_buffering.hpp>
#include <xgrad/io/csv/totals.hpp>
#include <xgrad/io/text/format.hpp>
#include <xgrad/io/text/utf8.hpp>

namespace xg::detail {
namespace {

class CsvTable final : public io::TableReader::Format {
public:
    CsvTable(InputFile input_file, io::TableOptions options)
        : Format(std::move(input_file)), buffer_(file, options.encoding) {
        if (buffer_.lines().contains('\0')) {
            fail("the file contains NUL bytes, so it is binary or not UTF-8", {}, {},
                 {{"encoding", "\"UTF-16\"", "if it is UTF-16 text"}});
        }
        skip_leading_lines(buffer_, tokenizer_, options, *this);
        buffer_sample_rows(buffer_, tokenizer_);
        const Sample sample = read_sample(buffer_.lines(), tokenizer_.line, options, *this);
        if (std::ranges::all_of(sample.records, &Record::is_comment)) fail("the file contains no table");
        for (const Record& record : sample.records) {
            if (record.width() <= max_table_columns) continue;
            fail(format_text("the row has more than {} columns, which is the limit", max_table_columns), record.line);
        }
        const CsvLayout layout = detect_layout(sample, options, *this);
        initialize_columns(layout);
        delimiter_ = sample.delimiter;
        cell_reader_.emplace(layout, delimiter_, options, *this);
        seek_to_first_row(layout);
    }

    const io::Rows* next() override {
        const std::size_t max_row_count = std::max<std::size_t>(1, csv::cells_per_block / column_count_);
        rows_.numbers.resize(max_row_count * column_count_);
        rows_.texts.resize(max_row_count * column_count_);
        rows_.lines.clear();
        rows_.missing_tokens.clear();
        for (;;) {
            tokenizer_.start(buffer_.lines(), tokenizer_.line);
            while (rows_.lines.size() < max_row_count && tokenizer_.cursor < tokenizer_.end && read_row_with_rollback())
                continue;
            buffer_.discard_until(tokenizer_.cursor);
            if (!rows_.lines.empty()) break;
            if (grow_for_row(buffer_, tokenizer_, *this)) continue;
            if (tokenizer_.error == Tokenizer::QuoteError::open_quote) fail("a quote is never closed", tokenizer_.line);
            if (totals_.line()) fail(totals_row_message, totals_.line());
            skip_pending_empty_rows(tokenizer_.line);
            return nullptr;
        }
        rows_.numbers.resize(rows_.lines.size() * column_count_);
        rows_.texts.resize(rows_.numbers.size());
        cell_reader_->mask_missing_numbers(rows_);
        totals_.add_rows(rows_);
        return &rows_;
    }

private:
    void seek_to_first_row(const CsvLayout& layout) {
        const Record& first_record = layout.header_record ? *layout.header_record : layout.rows.front();
        first_line_ = first_record.line;
        for (; tokenizer_.cursor < first_record.text.data(); tokenizer_.next_line()) {
            if (!is_line_end(*tokenizer_.cursor)) skipped.titles.add(tokenizer_.line);
        }
        if (layout.units_record) skipped.units.add(layout.units_record->line);
        if (const Record* last = layout.units_record ? layout.units_record : layout.header_record) {
            while (tokenizer_.cursor < last->text.data() + last->text.size()) tokenizer_.next_line();
        }
        buffer_.discard_until(tokenizer_.cursor);
        const Index line = tokenizer_.line;
        tokenizer_ = Tokenizer(delimiter_);
        tokenizer_.line = line;
    }

    void initialize_columns(const CsvLayout& layout) {
        column_count_ = layout.column_count;
        header_ = layout.header;
        for (std::size_t column = 0; column < header_.size(); ++column) {
            require_utf8(header_[column], *this, layout.header_record->line, static_cast<Index>(column));
        }
        head.has_header = !header_.empty();
        head.names = make_unique_names(header_);
        head.raw_names = header_;
        while (head.names.size() < column_count_) head.names.push_back(std::to_string(head.names.size() + 1));
        rows_.columns = static_cast<Index>(column_count_);
        head.row_shape = {rows_.columns};
        // A row that equals an all-numeric header, or the name of a single text column, may be data.
        may_repeat_header_ = head.has_header && layout.header_record->count(CellKind::text) > 0 &&
                             (column_count_ > 1 || is_numeric_column(layout.rows, 0));
    }

    /// Calls `read_row`, and rolls back the missing-value tokens that it recorded if it added no row.
    bool read_row_with_rollback() {
        const std::size_t row_count = rows_.lines.size();
        const std::size_t token_count = rows_.missing_tokens.size();
        const bool is_complete = read_row();
        if (rows_.lines.size() == row_count) rows_.missing_tokens.resize(token_count);
        return is_complete;
    }

    /// Appends the next row to the block, or skips a line that is not data. Returns false if the row extends past the
    /// buffer.
    bool read_row() {
        if (is_emitting_empty_rows_) return emit_empty_row();
        if (column_count_ == 1 && skip_blank_line()) return true;
        const char* const first = tokenizer_.cursor;
        const Index line = tokenizer_.line;
        double* const numbers = &rows_.numbers[rows_.lines.size() * column_count_];
        std::string_view* const texts = &rows_.texts[rows_.lines.size() * column_count_];

        std::size_t width = 0;
        std::size_t empty_cell_count = 0;
        bool has_extra_cells = false;
        do {
            if (*tokenizer_.cursor != '"' && read_fast_cells(width, numbers, texts)) break;
            const std::string_view text = tokenizer_.read_cell();
            if (tokenizer_.error == Tokenizer::QuoteError::text_after_quote) {
                fail("a quote is not closed where its cell ends", tokenizer_.line, static_cast<Index>(width));
            }
            if (tokenizer_.error == Tokenizer::QuoteError::open_quote) {
                tokenizer_.rewind(first, line);
                return false;
            }
            if (width < column_count_) {
                const io::Cell cell = cell_reader_->read_cell(text, width, line);
                numbers[width] = cell.number;
                texts[width] = cell.text;
                if (cell.text.size() < text.size())
                    rows_.missing_tokens.emplace_back(&texts[width] - rows_.texts.data(), text);
            }
            has_extra_cells |= width >= column_count_ && !text.empty();
            empty_cell_count += text.empty() ? 1 : 0;
            ++width;
        } while (tokenizer_.next_cell());
        tokenizer_.next_line();

        if (empty_cell_count == width && column_count_ > 1 && width >= column_count_) {
            ++pending_empty_rows_;
        } else if (empty_cell_count == width && column_count_ > 1) {
            skip_pending_empty_rows(line);
            if (width > 1) skipped.empty_rows.add(line);
        } else if (width < column_count_ || has_extra_cells) {
            if (!is_comment_line(first)) fail_ragged_row(width, line);
            skip_pending_empty_rows(line);
            skipped.comments.add(line);
        } else if (repeats_header(texts)) {
            skip_pending_empty_rows(line);
            skipped.repeated_headers.add(line);
        } else if (pending_empty_rows_ > 0) {
            is_emitting_empty_rows_ = true;
            tokenizer_.rewind(first, line);
        } else {
            rows_.lines.push_back(line);
        }
        return true;
    }

    /// The hot loop: reads cells from `column` onward while the fast paths accept them. Returns true at the end of the
    /// row.
    bool read_fast_cells(std::size_t& column, double* numbers, std::string_view* texts) {
        const char* const decimals = cell_reader_->fast_path_decimals();
        const char* const fast_text_flags = cell_reader_->fast_text_flags();
        const char delimiter = delimiter_;
        const std::size_t column_count = column_count_;
        const char* cursor = tokenizer_.cursor;
        std::size_t next = column;
        bool ends_row = false;
        while (next < column_count) {
            if (fast_text_flags[next] == 0 && decimals[next] == unknown_decimal && next + 1 < column_count) {
                if (const char* const end = parse_small_integer(cursor, numbers[next]);
                    *end == delimiter && end != cursor) {
                    texts[next++] = {cursor, end};
                    cursor = end + 1;
                    continue;
                }
            }
            while (*cursor == ' ') ++cursor;
            const char* const end = fast_text_flags[next] != 0
                                        ? try_scan_fast_text(cursor, delimiter, numbers[next])
                                        : try_parse_fast_number(cursor, decimals[next], numbers[next]);
            if (end == nullptr) break;
            const bool has_next_cell = *end == delimiter && next + 1 < column_count;
            if (!has_next_cell && !is_line_end(*end)) break;
            texts[next++] = {cursor, end};
            ends_row = !has_next_cell;
            cursor = has_next_cell ? end + 1 : end;
            if (ends_row) break;
        }
        if (delimiter == ' ' && !ends_row) {  // trailing spaces do not start a cell
            while (*cursor == ' ' || *cursor == '\t') ++cursor;
            ends_row = next > 0 && is_line_end(*cursor);
        }
        tokenizer_.cursor = cursor;
        column = next;
        return ends_row;
    }

    /// In a single-column file, a blank line is a pending empty row. Returns false for any other line.
    bool skip_blank_line() {
        tokenizer_.skip_padding();
        if (!is_line_end(*tokenizer_.cursor)) return false;
        ++pending_empty_rows_;
        tokenizer_.next_line();
        return true;
    }

    bool emit_empty_row() {
        const std::size_t first = rows_.lines.size() * column_count_;
        std::fill_n(&rows_.numbers[first], column_count_, not_a_number);
        std::fill_n(&rows_.texts[first], column_count_, std::string_view());
        rows_.lines.push_back(tokenizer_.line - pending_empty_rows_--);
        is_emitting_empty_rows_ = pending_empty_rows_ > 0;
        return true;
    }

    void skip_pending_empty_rows(Index line) {
        for (; pending_empty_rows_ > 0; --pending_empty_rows_) {
            if (column_count_ > 1) skipped.empty_rows.add(line - pending_empty_rows_);
        }
    }

    bool repeats_header(const std::string_view* texts) const {
        return may_repeat_header_ &&
               std::equal(header_.rbegin(), header_.rend(), std::reverse_iterator(texts + column_count_),
                          [](const std::string& name, std::string_view text) {
                              return name == text || (text.empty() && is_missing_number_token(name));
                          });
    }

    [[noreturn]] void fail_ragged_row(std::size_t width, Index line) const {
        std::string message = format_text("the row has {} cell{}, but line {} has {}", width, width == 1 ? "" : "s",
                                          first_line_, column_count_);
        std::vector<OptionHint> hints;
        if (rows_.lines.empty() && line < first_line_ + csv::dialect_hint_line_count) {
            hints = {{"skip_lines", "", "if the table starts further down"},
                     {"delimiter", "", "if the cells are split incorrectly"}};
        } else if (width > column_count_) {
            message += "; a cell that contains the delimiter must be quoted";
        }
        fail(message, line, static_cast<Index>(std::min(width, column_count_)), std::move(hints));
    }

    DecodedTextBuffer buffer_;
    Tokenizer tokenizer_{no_delimiter};
    std::optional<CellReader> cell_reader_;
    char delimiter_ = no_delimiter;
    std::size_t column_count_ = 0;
    /// The line of the header, or else of the first row.
    Index first_line_ = 0;
    std::vector<std::string> header_;
    bool may_repeat_header_ = false;
    /// The number of consecutive empty rows just read. They become rows if a data row follows, and are otherwise
    /// skipped as spreadsheet padding.
    Index pending_empty_rows_ = 0;
    bool is_emitting_empty_rows_ = false;
    TotalsRowDetector totals_;
    io::Rows rows_;
};

}  // namespace

std::unique_ptr<io::TableReader::Format> open_csv_table(InputFile file, const io::TableOptions& options) {
    if (options.decimal && options.decimal != '.' && options.decimal != ',') {
        file.fail("decimal must be '.' or ',', not ", quote_cell({&*options.decimal, 1}));
    }
    if (!is_valid_delimiter(options.delimiter.value_or(','))) {
        file.fail("delimiter must be an ASCII character other than a digit, sign, e, quote or line end, not ",
                  quote_cell({&*options.delimiter, 1}));
    }
    if (options.skip_lines.value_or(0) < 0) file.fail("skip_lines must be non-negative, not ", *options.skip_lines);
    return std::make_unique<CsvTable>(std::move(file), options);
}

}  // namespace xg::detail
