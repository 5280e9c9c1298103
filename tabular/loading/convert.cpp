#include <xgrad/io/array/npy_header.hpp>
#include <xgrad/io/array/npy_metadata.hpp>
#include <xgrad/io/file/atomic_file.hpp>
#include <xgrad/tabular/loading/array_columns.hpp>
#include <xgrad/tabular/loading/convert.hpp>
#include <xgrad/tabular/loading/unscaled_table.hpp>
#include <xgrad/tabular/schema/cell_value.hpp>

namespace xg::train {
namespace {

/// The index at which the label column, if any, is stored, so that the columns keep their original order.
std::optional<std::size_t> find_label_index(const Schema& schema) {
    const auto label = std::ranges::find(schema.left_out, LeftOut::Why::label, &LeftOut::why);
    if (label == schema.left_out.end()) return std::nullopt;
    return std::ranges::lower_bound(schema.columns, label->position, {}, &Column::position) - schema.columns.begin();
}

detail::ColumnMetadata make_column_metadata(const Schema& schema) {
    detail::ColumnMetadata metadata{.columns = {},
                                    .has_header = schema.has_names,
                                    .attributes = {{std::string(detail::schema_attribute), to_json(schema)}}};
    for (const Column& column : schema.columns)
        metadata.columns.emplace_back(column.name, column.origin.value_or(0), column.categories);
    if (const auto label = find_label_index(schema))
        metadata.columns.insert(metadata.columns.begin() + static_cast<Index>(*label), {schema.label});
    return metadata;
}

void write_unscaled_rows(const detail::UnscaledTable& unscaled, io::AtomicFile& file) {
    constexpr std::size_t chunk_size = 1 << 18;
    const std::optional label = find_label_index(unscaled.table.schema);
    std::vector<float> cells;
    for (Index row = 0; row < unscaled.cells.row_count(); ++row) {
        const float* cell = unscaled.cells.row(row);
        // A token in a numeric column is a missing value, so its token id is dropped.
        for (const std::vector<float>& values : unscaled.token_values) {
            const float value = *cell++;
            cells.push_back(!values.empty()     ? values[detail::unbox_token_id(value)]
                            : std::isnan(value) ? detail::missing_value
                                                : value);
        }
        if (label) {
            const float label_value = *unscaled.labels.row(row);
            cells.insert(cells.end() - unscaled.cells.width() + static_cast<Index>(*label),
                         label_value < 0 ? detail::missing_value : label_value);
        }
        if (cells.size() < chunk_size && row + 1 < unscaled.cells.row_count()) continue;
        file.write({reinterpret_cast<const char*>(cells.data()), cells.size() * sizeof(float)});
        cells.clear();
    }
}

}  // namespace

Conversion convert_table(const std::filesystem::path& from, const std::filesystem::path& to,
                         const LoadTableOptions& options) {
    io::AtomicFile file(to, "convert_table");
    const detail::UnscaledTable unscaled =
        detail::load_unscaled_table(from, options, std::filesystem::absolute(to).parent_path());
    const Schema& schema = unscaled.table.schema;
    const detail::ColumnMetadata metadata = make_column_metadata(schema);
    const Shape row_shape = schema.row_shape.size() > 1 ? schema.row_shape : Shape{metadata.columns.size()};
    file.write(detail::format_npy_header(f32, row_shape.with_new_axis(0, unscaled.cells.row_count()),
                                         detail::ColumnMetadata::version));
    write_unscaled_rows(unscaled, file);
    file.write(metadata.to_json());
    file.commit();
    return {schema, unscaled.cells.row_count(), unscaled.table.skipped, unscaled.table.disorder};
}

}  // namespace xg::train
