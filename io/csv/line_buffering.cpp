#include <xgrad/io/csv/cell_parser.hpp>
#include <xgrad/io/csv/heuristics.hpp>
#include <xgrad/io/csv/line_buffering.hpp>
#include <xgrad/io/text/format.hpp>

namespace xg::detail {

bool grow_for_row(DecodedTextBuffer& buffer, const Tokenizer& tokenizer, const io::TableReader::Format& format) {
    if (buffer.size() <= csv::max_row_bytes) return buffer.grow();
    const bool is_quoted = tokenizer.error == Tokenizer::QuoteError::open_quote;
    format.fail(
        format_text("{} {} MB, the limit for a row",
                    is_quoted ? "a quote is not closed within" : "the row is longer than", csv::max_row_bytes >> 20),
        tokenizer.line);
}

void skip_leading_lines(DecodedTextBuffer& buffer, Tokenizer& tokenizer, io::TableOptions& options,
                        const io::TableReader::Format& format) {
    for (;; buffer.discard_until(tokenizer.cursor)) {
        while (buffer.lines().empty() && grow_for_row(buffer, tokenizer, format)) continue;
        tokenizer.start(buffer.lines(), tokenizer.line);
        if (buffer.lines().empty()) return;
        const std::string_view line = buffer.lines().substr(0, buffer.lines().find_first_of("\r\n"));
        const std::string_view directive = line.substr(line.starts_with('"') ? 1 : 0);
        if (directive.starts_with("sep=") && directive.size() > 4 && is_valid_delimiter(directive[4]) &&
            directive.find_first_not_of(std::string{directive[4], '"'}, 4) == directive.npos) {
            options.delimiter = options.delimiter.value_or(directive[4]);
        } else if (tokenizer.line > options.skip_lines.value_or(0) && !trim_spaces(line).empty()) {
            break;
        }
        tokenizer.next_line();
    }
}

void buffer_sample_rows(DecodedTextBuffer& buffer, Tokenizer& tokenizer) {
    const Index first_line = tokenizer.line;
    std::size_t row_count = 0;
    do {
        tokenizer.start(buffer.lines(), first_line);
        for (row_count = 0; row_count < csv::min_sample_rows && tokenizer.cursor < tokenizer.end;
             tokenizer.next_line()) {
            row_count += *tokenizer.cursor != '#' && !is_line_end(*tokenizer.cursor) ? 1 : 0;
        }
    } while ((row_count < csv::min_sample_rows || buffer.size() < csv::min_sample_bytes) &&
             buffer.size() <= csv::max_row_bytes && buffer.grow());
    tokenizer.start(buffer.lines(), first_line);
}

}  // namespace xg::detail
