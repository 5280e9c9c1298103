// Comparison and formatting of column names and categories.
#pragma once

#include <xgrad/io/table/table.hpp>
#include <xgrad/io/text/utf8.hpp>

#include <span>
#include <unordered_map>

namespace xg::detail {

/// Formats `names` as "a, b, c and 5 more", in about `width` bytes.
std::string format_name_list(std::span<const std::string> names, std::size_t width = 80);
/// For an error about an unknown `name`: suggests the closest of `names`, or lists them if none is close.
std::string suggest_name(std::string_view name, std::span<const std::string> names);

/// If `name` is an integer from 1 to `column_count`, returns the corresponding index from 0.
std::optional<Index> parse_column_number(std::string_view name, Index column_count);

/// A cell's category token: text and digit strings verbatim, and other numbers in canonical form.
std::string make_category_token(io::Cell cell);
/// The key that identifies a token's category. "Red" and "RED" have the same key, as do "1" and "1.0".
std::string make_category_key(std::string_view token);

/// Splits `text` into runs of letters, also at camelCase boundaries, in lower case. "orderID" gives "order" and "id".
std::vector<std::string> split_lowercase_words(std::string_view text);

struct StringHash {
    using is_transparent = void;
    std::size_t operator()(std::string_view text) const { return std::hash<std::string_view>()(text); }
};
/// A string-keyed map with heterogeneous lookup.
template <class Value>
using StringMap = std::unordered_map<std::string, Value, StringHash, std::equal_to<>>;

/// Looks up columns by normalized name.
class NameIndex {
public:
    explicit NameIndex(std::span<const std::string> names);
    /// The indices of all matching columns.
    std::span<const Index> operator[](std::string_view name) const;

private:
    StringMap<std::vector<Index>> positions_;
};

}  // namespace xg::detail
