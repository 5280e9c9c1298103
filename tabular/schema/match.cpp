#include <xgrad/autodiff/support/error.hpp>
#include <xgrad/io/csv/cell_parser.hpp>
#include <xgrad/io/text/utf8.hpp>
#include <xgrad/tabular/schema/cell_value.hpp>
#include <xgrad/tabular/schema/match.hpp>
#include <xgrad/tabular/schema/sources.hpp>

#include <ranges>

namespace xg::train {

struct ColumnMatch::Lookup {
    /// Parameters of a column's fast path, which scales any number of magnitude up to `max_magnitude`. -1 disables it.
    struct FastPath {
        Index source;
        double max_magnitude, origin, shift, scale;
    };
    struct CategoryIndex {
        /// Finds the category that equals `number` within f32 rounding. Numeric categories that were inferred were
        /// formatted from unscaled f32 values, which may have lost digits.
        std::optional<float> find_nearest(double number) const {
            const auto is_integer = [](double x) { return x == std::trunc(x); };
            if (by_number.empty() ||
                (is_integer(number) && std::ranges::all_of(std::views::keys(by_number), is_integer)))
                return {};
            const auto distance = [&](const auto& entry) { return std::abs(entry.first - number); };
            const auto closest = std::ranges::min(by_number, {}, distance);
            const auto [minimum, maximum] = std::ranges::minmax(std::views::keys(by_number));
            const bool is_same = distance(closest) <= 0x1p-22 * (maximum - minimum) + std::numeric_limits<float>::min();
            return is_same ? std::optional(closest.second) : std::nullopt;
        }

        detail::StringMap<float> by_token, by_key;
        std::vector<std::pair<double, float>> by_number;
    };

    Lookup(const Schema& schema, const io::TableHead& head, const io::TableReader* reader)
        : schema(schema), sources(schema, head, reader) {
        for (const std::string& token : schema.missing) {
            missing_keys.push_back(detail::make_category_key(token));
            if (const double number = io::parse_cell(token).number; !std::isnan(number))
                missing_numbers.push_back(number);
        }
        for (const Column& column : schema.columns) {
            const bool is_fast = column.kind == Column::Kind::number && missing_numbers.empty();
            const double origin = column.origin.value_or(column.center);
            fast_paths.push_back({sources.positions()[fast_paths.size()],
                                  is_fast ? std::numeric_limits<double>::max() : -1, origin, column.center - origin,
                                  column.scale});
            CategoryIndex& entry = categories.emplace_back();
            for (std::size_t i = 0; i < column.categories.size(); ++i) {
                entry.by_token.emplace(column.categories[i], static_cast<float>(i));
                entry.by_key.emplace(detail::make_category_key(column.categories[i]), static_cast<float>(i));
                if (const double number = io::parse_cell(column.categories[i]).number; std::abs(number) < 0x1p52)
                    entry.by_number.emplace_back(number, static_cast<float>(i));
            }
        }
    }

    /// Encodes one row, whose cells are `numbers[source]` and `get_text(source)`.
    template <class GetText>
    void convert(const double* numbers, GetText get_text, std::optional<Index> line, float* values) const {
        for (std::size_t i = 0; i < fast_paths.size(); ++i) {
            const auto& [source, max_magnitude, origin, shift, scale] = fast_paths[i];
            values[i] = std::abs(numbers[source]) <= max_magnitude
                            ? detail::scale_number(detail::to_unscaled(numbers[source], origin), shift, scale)
                            : encode_cell({numbers[source], get_text(source)}, i, line);
        }
    }

    float encode_cell(io::Cell cell, std::size_t i, std::optional<Index> line) const {
        if (std::isnan(cell.number) ? cell.text.empty() : std::ranges::contains(missing_numbers, cell.number))
            return detail::missing_value;
        const Column& column = schema.columns[i];
        const bool is_category = column.kind == Column::Kind::category;
        if (!is_category && std::isfinite(cell.number)) return column.encode_number(cell.number);

        const auto& [by_token, by_key, by_number] = categories[i];
        if (const auto found = by_token.find(cell.text); found != by_token.end()) return found->second;
        const std::string token = detail::make_category_token(cell);
        const std::string key = detail::make_category_key(token);
        if (const auto found = by_key.find(key); found != by_key.end()) return found->second;
        if (std::ranges::contains(missing_keys, key)) return detail::missing_value;
        if (is_category) return categories[i].find_nearest(cell.number).value_or(Column::unseen);
        if (detail::is_missing_number_token(cell.text)) return detail::missing_value;
        sources.fail(
            detail::quote_name(token) + (std::isinf(cell.number) ? " is not a finite number" : " is not a number"),
            line, fast_paths[i].source, {{"missing", "", "to this text if it means a missing value"}});
    }

    void check_sizes(Index row_count, Index width, std::size_t value_count) const {
        if (width != sources.width())
            detail::fail("ColumnMatch", "a row has ", width, " cells, but there are ", sources.width(), " names");
        if (static_cast<Index>(value_count) != row_count * schema.size())
            detail::fail("ColumnMatch", "values has ", value_count, " elements, but ", row_count * schema.size(),
                         " are required");
    }

    const Schema& schema;
    detail::ColumnSources sources;
    std::vector<FastPath> fast_paths;
    std::vector<CategoryIndex> categories;
    /// The category keys of `schema.missing`, and the numbers among them.
    std::vector<std::string> missing_keys;
    std::vector<double> missing_numbers;
};

ColumnMatch::ColumnMatch(const Schema& schema, const io::TableReader& reader)
    : lookup_(std::make_shared<Lookup>(schema, reader.head(), &reader)) {}

ColumnMatch::ColumnMatch(const Schema& schema, const std::vector<std::string>& names)
    : lookup_(std::make_shared<Lookup>(
          schema, io::TableHead{.names = names, .has_header = true, .row_shape = {names.size()}}, nullptr)) {}

void ColumnMatch::convert(const io::Rows& rows, std::span<float> values) const {
    lookup_->check_sizes(rows.size(), rows.columns, values.size());
    for (Index row = 0; row < rows.size(); ++row) {
        lookup_->convert(
            rows.numbers.data() + row * rows.columns, [&](Index source) { return rows.text(row, source); },
            rows.lines[static_cast<std::size_t>(row)], values.data() + row * lookup_->schema.size());
    }
}

void ColumnMatch::convert(std::span<const std::string> cells, std::span<float> values) const {
    lookup_->check_sizes(1, std::ssize(cells), values.size());
    for (std::size_t i = 0; i < values.size(); ++i)
        values[i] =
            lookup_->encode_cell(io::parse_cell(cells[static_cast<std::size_t>(lookup_->fast_paths[i].source)]), i, {});
}

void ColumnMatch::convert(std::span<const double> cells, std::span<float> values) const {
    lookup_->check_sizes(1, std::ssize(cells), values.size());
    lookup_->convert(cells.data(), [](Index) { return std::string_view(); }, {}, values.data());
}

Index ColumnMatch::get_source_index(Index column) const {
    return lookup_->fast_paths.at(static_cast<std::size_t>(column)).source;
}

std::optional<Index> ColumnMatch::find(std::string_view name) const { return lookup_->sources.find(name); }

}  // namespace xg::train
