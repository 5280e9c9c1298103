#include <xgrad/io/csv/number_parser.hpp>
#include <xgrad/io/text/scanner.hpp>
#include <xgrad/tabular/schema/date_syntax.hpp>
#include <xgrad/tabular/schema/names.hpp>
#include <xgrad/tabular/schema/token_kind.hpp>

#include <algorithm>
#include <string>
#include <vector>

namespace xg::detail {
namespace {

bool is_one_of(std::string_view word, std::initializer_list<std::string_view> words) {
    return std::ranges::contains(words, word);
}

}  // namespace

TokenKind classify_token(std::string_view token) {
    constexpr std::size_t max_structured_bytes = 64;
    if (token.size() <= max_structured_bytes && std::ranges::any_of(token, is_digit)) {
        if (is_date(token)) return TokenKind::date;
        if (is_quantity(token)) return TokenKind::quantity;
    }
    return token.contains(' ') ? TokenKind::phrase : TokenKind::word;
}

ColumnNameHint classify_column_name(std::string_view name) {
    if (name.starts_with("Unnamed: 0")) return ColumnNameHint::id;
    if (name == "#") return ColumnNameHint::serial;
    const std::vector<std::string> words = split_lowercase_words(name);
    if (words.empty()) return ColumnNameHint::none;
    const std::string& first = words.front();
    const std::string& last = words.back();
    if (first == "id" || is_one_of(last, {"id", "uid", "uuid", "guid", "rowid", "userid", "customerid"}))
        return ColumnNameHint::id;
    // "index" and "number" depend on the first word: a price index or a Reynolds number is a measurement.
    const bool is_row_index = last == "index" && (words.size() == 1 || first == "row");
    const bool is_serial_number =
        last == "number" && is_one_of(first, {"number", "row", "line", "record", "serial", "order", "invoice",
                                              "account", "customer", "case", "sample", "ticket", "phone"});
    if (is_row_index || is_serial_number ||
        is_one_of(last, {"idx", "row", "rownum", "rownames", "no", "nr", "serial", "seq", "key"}))
        return ColumnNameHint::serial;
    if (first == "date" || last == "date" || last == "datetime" || (words.size() == 1 && first == "day"))
        return ColumnNameHint::date;
    const auto is_time_word = [](std::string_view word) {
        return is_one_of(word, {"date", "time", "datetime", "timestamp", "ts", "epoch", "day"});
    };
    return last == "at" || std::ranges::any_of(words, is_time_word) ? ColumnNameHint::time : ColumnNameHint::none;
}

}  // namespace xg::detail
