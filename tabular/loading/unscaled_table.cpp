#include <xgrad/autodiff/support/error.hpp>
#include <xgrad/io/text/format.hpp>
#include <xgrad/tabular/loading/table_rows.hpp>
#include <xgrad/tabular/loading/unscaled_table.hpp>

namespace xg::detail {

void check_row_count(const io::TableReader& reader, Index row_count, Index window) {
    if (row_count < 2)
        reader.fail(row_count == 0 ? "the file has no rows" : "the file has one row, and training needs at least two");
    if (row_count < window) reader.fail("the file " + describe_window_shortfall(row_count, window));
}

void check_has_columns(const io::TableReader& reader, const train::Schema& schema) {
    if (schema.columns.empty())
        reader.fail("the file has no column to train on, only " + describe_left_out(schema), {}, {},
                    {{"numbers", "", "to make a column numeric"}, {"categories", "", "to make one categorical"}});
}

void check_has_variance(const std::filesystem::path& path, const train::Schema& schema) {
    const auto is_variable = [](const train::Column& column) {
        return column.kind == train::Column::Kind::number || column.categories.size() > 1;
    };
    if (std::ranges::none_of(schema.columns, is_variable))
        fail("TableReader", path, ": no column varies between the rows, so there is nothing to learn");
}

void complete_schema(train::Schema& schema, const io::TableReader& reader, const train::LoadTableOptions& options) {
    const io::TableHead& head = reader.head();
    std::ranges::sort(schema.left_out, {}, &train::LeftOut::position);
    check_has_columns(reader, schema);
    Index category_count = 0;
    for (const train::Column& column : schema.columns) category_count += std::ssize(column.categories);
    if (category_count > train::Schema::max_categories)
        reader.fail(format_text("the columns have {} categories in total, and the limit is {}", category_count,
                                train::Schema::max_categories),
                    {}, {}, {{"ignore", "", "to exclude some columns"}});

    const bool is_image_data = head.is_array && (head.is_uint8 || head.row_shape.size() > 1);
    schema.shares_scale =
        options.scaling == train::Scaling::automatic ? is_image_data : options.scaling == train::Scaling::shared;
    schema.row_shape = head.row_shape.size() > 1 && schema.left_out.empty() ? head.row_shape : Shape{schema.size()};
    schema.has_names = head.has_header;
    schema.missing = options.file.missing;
}

}  // namespace xg::detail
