// Fills a `DecodedTextBuffer` with the lines that a `Tokenizer` needs next. `format` reports errors.
#pragma once

#include <xgrad/io/csv/decoded_text_buffer.hpp>
#include <xgrad/io/csv/tokenizer.hpp>
#include <xgrad/io/table/table_format.hpp>

namespace xg::detail {

/// Grows a buffer that contains no complete row, up to the row size limit. Returns false at the end of the file.
bool grow_for_row(DecodedTextBuffer& buffer, const Tokenizer& tokenizer, const io::TableReader::Format& format);

/// Consumes `options.skip_lines` lines, the blank lines after them, and Excel's "sep=;" line, which sets
/// `options.delimiter` if that is unset.
void skip_leading_lines(DecodedTextBuffer& buffer, Tokenizer& tokenizer, io::TableOptions& options,
                        const io::TableReader::Format& format);

/// Grows the buffer until it contains enough rows for the sample, however long they are.
void buffer_sample_rows(DecodedTextBuffer& buffer, Tokenizer& tokenizer);

}  // namespace xg::detail
