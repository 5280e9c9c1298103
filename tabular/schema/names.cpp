#include <xgrad/io/text/format.hpp>
#include <xgrad/io/text/scanner.hpp>
#include <xgrad/tabular/schema/names.hpp>

#include <algorithm>
#include <charconv>
#include <numeric>

namespace xg::detail {
namespace {

std::size_t compute_edit_distance(std::string_view a, std::string_view b) {
    std::vector<std::size_t> distances(b.size() + 1);
    std::ranges::iota(distances, 0);
    for (const char c : a) {
        std::size_t diagonal = distances[0]++;
        for (std::size_t j = 1; j <= b.size(); ++j) {
            const std::size_t replaced = diagonal + (c == b[j - 1] ? 0 : 1);
            diagonal = distances[j];
            distances[j] = std::min({replaced, distances[j] + 1, distances[j - 1] + 1});
        }
    }
    return distances.back();
}

}  // namespace

std::string format_name_list(std::span<const std::string> names, std::size_t width) {
    std::string list;
    for (std::size_t i = 0; i < names.size(); ++i) {
        const std::string name = names[i].empty() ? "\"\"" : sanitize_name(names[i]);
        if (i > 0 && i + 1 < names.size() && list.size() + name.size() > width)
            return format_text("{} and {} more", list, names.size() - i);
        list += (i > 0 ? ", " : "") + name;
    }
    return list;
}

std::string suggest_name(std::string_view name, std::span<const std::string> names) {
    const auto normalize_prefix = [](std::string_view text) { return normalize_name(text.substr(0, 64)); };
    const std::string target = normalize_prefix(name);
    std::size_t min_distance = (target.size() + 1) / 3 + 1;
    const std::string* nearest = nullptr;
    for (const std::string& other : names) {
        const std::size_t distance = compute_edit_distance(target, normalize_prefix(other));
        if (distance >= min_distance) continue;
        min_distance = distance;
        nearest = &other;
    }
    return nearest ? "the nearest name is " + quote_name(*nearest) : "the columns are " + format_name_list(names, 200);
}

std::optional<Index> parse_column_number(std::string_view name, Index column_count) {
    Index number = 0;
    const char* const end = name.data() + name.size();
    if (std::from_chars(name.data(), end, number).ptr != end || number < 1 || number > column_count) return {};
    return number - 1;
}

std::string make_category_token(io::Cell cell) {
    if (!cell.text.empty() && (has_only_digits(cell.text) || !std::isfinite(cell.number)))
        return std::string(cell.text);
    return format_shortest(cell.number + 0.0);  // adding 0 turns -0 into 0
}

std::string make_category_key(std::string_view token) {
    // Beyond 2^53, distinct digit strings can parse to the same double.
    const double number = io::parse_cell(token).number;
    return std::abs(number) < 0x1p53 ? format_shortest(number + 0.0) : normalize_name(token);
}

std::vector<std::string> split_lowercase_words(std::string_view text) {
    std::vector<std::string> words;
    bool is_in_word = false;
    bool follows_lower = false;
    for (const char c : text) {
        const bool is_upper = c >= 'A' && c <= 'Z';
        const bool is_lower = (c >= 'a' && c <= 'z') || static_cast<unsigned char>(c) >= 0x80;
        if ((is_upper && follows_lower) || ((is_upper || is_lower) && !is_in_word)) words.emplace_back();
        is_in_word = is_upper || is_lower;
        follows_lower = is_lower;
        if (is_in_word) words.back() += to_ascii_lower(c);
    }
    return words;
}

NameIndex::NameIndex(std::span<const std::string> names) {
    Index position = 0;
    for (const std::string& name : names) positions_[normalize_name(name)].push_back(position++);
}

std::span<const Index> NameIndex::operator[](std::string_view name) const {
    const auto found = positions_.find(normalize_name(name));
    return found == positions_.end() ? std::span<const Index>() : found->second;
}

}  // namespace xg::detail
