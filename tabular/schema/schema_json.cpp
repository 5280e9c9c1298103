#include <xgrad/autodiff/support/error.hpp>
#include <xgrad/tabular/schema/cell_value.hpp>
#include <xgrad/tabular/schema/names.hpp>

#include <nlohmann/json.hpp>

#include <set>

namespace xg::train {
namespace {

using SchemaJson = nlohmann::json;

/// The stored names of the enumerators, in declaration order.
constexpr std::array<std::string_view, 3> column_kind_names = {"number", "category", "constant"};
constexpr std::array<std::string_view, 6> exclusion_reason_names = {"ignored", "id", "label", "date", "text", "empty"};

void check_schema(bool condition, std::string_view message) {
    if (!condition) detail::fail("schema_from_json", message);
}

template <class Enum>
Enum read_schema_enum(const SchemaJson& json, std::span<const std::string_view> names) {
    const auto found = std::ranges::find(names, json.get<std::string>());
    check_schema(found != names.end(),
                 "a column's kind or why has the unknown value " + detail::quote_name(json.get<std::string>()));
    return static_cast<Enum>(found - names.begin());
}

Index read_schema_index(const SchemaJson& json) {
    check_schema(json.is_number_unsigned() && json.get<std::uint64_t>() <= Schema::max_columns,
                 "a position or a row_shape size is not an integer from 0 to Schema::max_columns");
    return json.get<Index>();
}

double read_schema_number(const SchemaJson& json) {
    check_schema(json.is_number() && std::abs(json.get<double>()) <= 4 * detail::max_cell_magnitude,
                 "a center, scale or origin is not a number of magnitude at most 4e38");
    return json.get<double>();
}

const SchemaJson::array_t& get_schema_array(const SchemaJson& json) {
    return json.get_ref<const SchemaJson::array_t&>();
}

SchemaJson column_to_json(const Column& column) {
    SchemaJson json = {{"name", column.name},
                       {"kind", column_kind_names.at(static_cast<std::size_t>(column.kind))},
                       {"position", column.position}};
    if (column.kind == Column::Kind::category) {
        json["categories"] = column.categories;
        return json;
    }
    json["center"] = column.center;
    json["scale"] = column.scale;
    if (column.origin) json["origin"] = *column.origin;
    return json;
}

Column column_from_json(const SchemaJson& json) {
    Column column{.name = json.at("name"),
                  .kind = read_schema_enum<Column::Kind>(json.at("kind"), column_kind_names),
                  .position = read_schema_index(json.at("position"))};
    if (column.kind == Column::Kind::category) {
        json.at("categories").get_to(column.categories);
        check_schema(!column.categories.empty() && std::ssize(column.categories) <= Schema::max_categories_per_column,
                     "a column's category count is 0 or exceeds Schema::max_categories_per_column");
        std::set<std::string> keys;
        for (const std::string& category : column.categories)
            check_schema(!category.empty() && keys.insert(detail::make_category_key(category)).second,
                         "a category is empty or duplicated");
        return column;
    }
    column.center = read_schema_number(json.at("center"));
    column.scale = read_schema_number(json.at("scale"));
    check_schema(column.scale > 0, "a scale is not positive");
    if (json.contains("origin")) column.origin = read_schema_number(json.at("origin"));
    return column;
}

void validate_schema(const Schema& schema) {
    const Index width = schema.size() + std::ssize(schema.left_out);
    check_schema(schema.size() > 0 && width <= Schema::max_columns,
                 "the column count is 0 or exceeds Schema::max_columns");
    std::set<std::string_view> names;
    Index category_count = 0;
    for (const Column& column : schema.columns) {
        check_schema(names.insert(column.name).second, "two columns have the same name");
        check_schema(column.position < width, "a position exceeds the column count");
        category_count += std::ssize(column.categories);
    }
    for (const LeftOut& column : schema.left_out)
        check_schema(column.position < width, "a position exceeds the column count");
    check_schema(category_count <= Schema::max_categories, "the category count exceeds Schema::max_categories");

    double element_count = 1;
    for (const Index size : schema.row_shape) element_count *= static_cast<double>(size);
    check_schema(schema.row_shape.empty() || element_count == static_cast<double>(schema.size()),
                 "row_shape does not match the column count");
}

Schema read_schema(const SchemaJson& json) {
    Schema schema;
    for (const SchemaJson& column : get_schema_array(json.at("columns")))
        schema.columns.push_back(column_from_json(column));
    for (const SchemaJson& column : get_schema_array(json.at("left_out")))
        schema.left_out.push_back({column.at("name"),
                                   read_schema_enum<LeftOut::Why>(column.at("why"), exclusion_reason_names),
                                   read_schema_index(column.at("position"))});
    check_schema(json.at("row_shape").size() < max_rank, "row_shape has too many axes");
    for (const SchemaJson& size : get_schema_array(json.at("row_shape")))
        schema.row_shape.push_back(read_schema_index(size));
    json.at("id").get_to(schema.id);
    json.at("label").get_to(schema.label);
    json.at("shares_scale").get_to(schema.shares_scale);
    json.at("has_names").get_to(schema.has_names);
    json.at("missing").get_to(schema.missing);
    validate_schema(schema);
    return schema;
}

}  // namespace

std::string to_json(const Schema& schema) {
    SchemaJson json = {{"columns", SchemaJson::array()},
                       {"left_out", SchemaJson::array()},
                       {"id", schema.id},
                       {"label", schema.label},
                       {"row_shape", std::vector(schema.row_shape.begin(), schema.row_shape.end())},
                       {"shares_scale", schema.shares_scale},
                       {"has_names", schema.has_names},
                       {"missing", schema.missing}};
    for (const Column& column : schema.columns) json["columns"].push_back(column_to_json(column));
    for (const LeftOut& column : schema.left_out)
        json["left_out"].push_back({{"name", column.name},
                                    {"why", exclusion_reason_names.at(static_cast<std::size_t>(column.why))},
                                    {"position", column.position}});
    try {
        return json.dump();
    } catch (const SchemaJson::type_error&) {
        detail::fail("to_json", "a name or a category is not UTF-8");
    }
}

Schema schema_from_json(std::string_view json) {
    try {
        return read_schema(SchemaJson::parse(json));
    } catch (const SchemaJson::exception& error) {
        detail::fail("schema_from_json", "invalid schema: ", detail::sanitize_name(error.what(), 200));
    }
}

}  // namespace xg::train
