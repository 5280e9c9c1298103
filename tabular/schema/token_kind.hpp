// Classification of non-numeric cells and of column names, for type inference.
#pragma once

#include <cstdint>
#include <string_view>

namespace xg::detail {

enum class TokenKind : std::uint8_t {
    word,      ///< any other text without spaces
    phrase,    ///< any other text with spaces
    date,      ///< a date or a time of day
    quantity,  ///< resembles a number but does not parse as one: "12 kg", "<0.5", "1_000"
};
TokenKind classify_token(std::string_view token);

enum class ColumnNameHint : std::uint8_t {
    none,
    id,      ///< "id", "customer_id", "orderID", and the unnamed index column that pandas and R write
    serial,  ///< "index", "row", "invoice_no", which may also name a measurement
    time,    ///< "time", "timestamp", "created_at"
    date,    ///< "date", "order_date", "day"
};
ColumnNameHint classify_column_name(std::string_view name);

}  // namespace xg::detail
