#include <xgrad/io/text/format.hpp>
#include <xgrad/tabular/schema/describe.hpp>
#include <xgrad/tabular/schema/names.hpp>

#include <algorithm>
#include <utility>

namespace xg {
namespace {

using train::Column;
using train::LeftOut;
using train::Schema;

constexpr std::size_t max_described_category_columns = 8;

std::string format_column_count(std::size_t count) { return format_text("{} column{}", count, count == 1 ? "" : "s"); }

std::vector<const Column*> select_columns(const Schema& schema, Column::Kind kind) {
    std::vector<const Column*> columns;
    for (const Column& column : schema.columns) {
        if (column.kind == kind) columns.push_back(&column);
    }
    return columns;
}

std::string format_column_names(std::span<const Column* const> columns) {
    std::vector<std::string> names;
    for (const Column* column : columns) names.push_back(column->name);
    return detail::format_name_list(names);
}

std::vector<std::string> describe_numeric_columns(const Schema& schema) {
    const std::vector<const Column*> columns = select_columns(schema, Column::Kind::number);
    if (columns.empty()) return {};
    std::string text = schema.row_shape.size() > 1 ? format_text("images of {}", join_values(schema.row_shape, " x "))
                       : !schema.has_names && columns.size() > 12 ? format_column_count(columns.size())
                                                                  : format_column_names(columns);
    if (schema.shares_scale)
        text +=
            format_text(", on one scale from {:g} to {:g}", columns[0]->center, columns[0]->center + columns[0]->scale);
    return {text};
}

std::vector<std::string> describe_categorical_columns(const Schema& schema) {
    const std::vector<const Column*> columns = select_columns(schema, Column::Kind::category);
    const std::size_t count = std::min(columns.size(), max_described_category_columns);
    std::vector<std::string> lines;
    for (const Column* column : std::span(columns).first(count))
        lines.push_back(format_text("{} ({})", detail::sanitize_name(column->name),
                                    detail::format_name_list(column->categories, 50)));
    if (count < columns.size()) lines.push_back(format_column_names(std::span(columns).subspan(count)));
    return lines;
}

std::vector<std::string> describe_constant_columns(const Schema& schema) {
    const std::vector<const Column*> columns = select_columns(schema, Column::Kind::constant);
    if (columns.empty()) return {};
    return {format_column_names(columns)};
}

/// Returns one line of column names per exclusion reason.
std::vector<std::string> describe_excluded_columns(const Schema& schema) {
    using enum LeftOut::Why;
    std::vector<std::string> groups;
    for (const auto& [reason, description] : {std::pair(label, "the label"),
                                              {id, "id"},
                                              {date, "date or time"},
                                              {text, "free text"},
                                              {empty, "empty"},
                                              {ignored, "ignored"}}) {
        std::vector<std::string> names;
        for (const LeftOut& column : schema.left_out) {
            if (column.why == reason) names.push_back(column.name);
        }
        if (!names.empty()) groups.push_back(format_text("{} ({})", detail::format_name_list(names, 400), description));
    }
    return groups;
}

}  // namespace

std::vector<detail::ColumnGroup> detail::describe_column_groups(const Schema& schema) {
    std::vector<ColumnGroup> groups{{"numbers", describe_numeric_columns(schema)},
                                    {"categories", describe_categorical_columns(schema)},
                                    {"constant", describe_constant_columns(schema)},
                                    {"left out", describe_excluded_columns(schema)}};
    std::erase_if(groups, [](const ColumnGroup& group) { return group.lines.empty(); });
    return groups;
}

std::string detail::describe_column_usage(const Schema& schema) {
    return "Using " + (schema.left_out.empty() ? "" : format_text("{} of ", schema.size())) +
           format_column_count(schema.columns.size() + schema.left_out.size()) + ':';
}

std::string train::describe(const Schema& schema) {
    std::string text = detail::describe_column_usage(schema) + '\n';
    for (detail::ColumnGroup& group : detail::describe_column_groups(schema)) {
        for (const std::string& line : group.lines)
            text += format_text("  {:<12}{}\n", std::exchange(group.heading, ""), line);
    }
    return text;
}

std::string train::describe_left_out(const Schema& schema) {
    return join_values(describe_excluded_columns(schema), "; ");
}

}  // namespace xg
