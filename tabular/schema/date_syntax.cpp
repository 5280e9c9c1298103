#include <xgrad/io/text/scanner.hpp>
#include <xgrad/tabular/schema/date_syntax.hpp>
#include <xgrad/tabular/schema/names.hpp>

#include <algorithm>
#include <charconv>

namespace xg::detail {
namespace {

constexpr std::size_t max_date_bytes = 64;
constexpr std::size_t max_month_name_date_bytes = 40;
constexpr std::string_view month_names[] = {"january", "february", "march",     "april",   "may",      "june",
                                            "july",    "august",   "september", "october", "november", "december"};
constexpr std::string_view weekday_names[] = {"monday", "tuesday",  "wednesday", "thursday",
                                              "friday", "saturday", "sunday"};

struct DateField {
    unsigned value = 0;
    std::size_t digit_count = 0;  ///< 0 if the field is absent
    std::string_view suffix;      ///< all text after the digits
};
using DateFields = std::array<DateField, std::tuple_size_v<Timestamp>>;

/// Splits off the leading integers that are separated by single characters, as in "2024-01-31 08:15:00".
DateFields split_date_fields(std::string_view text) {
    DateFields fields{};
    for (DateField& field : fields) {
        const std::string_view digits = consume_digits(text);
        if (std::from_chars(digits.data(), digits.data() + digits.size(), field.value).ec != std::errc()) break;
        field.digit_count = digits.size();
        field.suffix = text;
        if (!text.empty()) text.remove_prefix(1);
    }
    return fields;
}

bool is_numeric_date(const DateFields& fields) {
    const std::size_t first = fields[0].digit_count;
    const std::size_t second = fields[1].digit_count;
    const std::size_t third = fields[2].digit_count;
    if (first == 3 || first > 4 || second == 0 || second > 2) return false;
    const char separator = fields[0].suffix.front();
    if (separator == ':') return first <= 2 && second == 2;
    if (separator != '-' && separator != '/' && separator != '.') return false;
    if (fields[1].suffix.empty()) return first == 4 && second == 2 && separator != '.';
    const bool has_year =
        first == 4 ? third == 1 || third == 2 : third == 4 || (third == 2 && (separator != '.' || second == 2));
    return has_year && fields[1].suffix.front() == separator &&
           (fields[2].suffix.empty() || fields[2].suffix.find_first_of(" T,_Z") == 0);
}

bool is_month_name_date(std::string_view text) {
    if (text.size() > max_month_name_date_bytes || text.find_first_of(" -/") == std::string_view::npos ||
        std::ranges::none_of(text, is_digit))
        return false;
    bool has_month = false;
    for (const std::string& word : split_lowercase_words(text)) {
        const auto is_abbreviated = [&](std::string_view name) { return word.size() >= 3 && name.starts_with(word); };
        if (std::ranges::any_of(month_names, is_abbreviated)) {
            has_month = true;
        } else if (word.size() > 3 && std::ranges::none_of(weekday_names, is_abbreviated)) {
            return false;
        }
    }
    return has_month;
}

bool matches_date_syntax(std::string_view text, const DateFields& fields) {
    return text.size() <= max_date_bytes && (is_numeric_date(fields) || is_month_name_date(text));
}

}  // namespace

bool is_date(std::string_view text) { return matches_date_syntax(text, split_date_fields(text)); }

std::optional<TimestampCandidates> parse_timestamp(std::string_view text) {
    constexpr double min_year = 1000;
    const DateFields fields = split_date_fields(text);
    if (fields[2].digit_count == 0 || !matches_date_syntax(text, fields)) return {};
    Timestamp timestamp{};
    std::ranges::transform(fields, timestamp.begin(), &DateField::value);
    if (text.ends_with('M') || text.ends_with('m')) std::fill(timestamp.begin() + 3, timestamp.end(), 0);
    if (timestamp[0] >= min_year) return TimestampCandidates{timestamp};
    if (timestamp[2] < min_year) return {};
    std::swap(timestamp[0], timestamp[2]);
    Timestamp month_first = timestamp;
    std::swap(month_first[1], month_first[2]);
    return TimestampCandidates{timestamp, month_first};
}

}  // namespace xg::detail
