// Streaming encoding, decoding, reconstruction and imputation.
#include <xgrad/autodiff/support/error.hpp>
#include <xgrad/tabular/model/streaming_inference.hpp>
#include <xgrad/tabular/model/windows.hpp>

#include <algorithm>
#include <limits>

namespace xg::train {
namespace {

using detail::get_rows;
using detail::StreamingInference;

std::string get_latent_name(Index number) { return "code_" + std::to_string(number); }

/// Returns the schema of a file of latent vectors. Its columns are unscaled.
Schema make_latent_schema(const TableModel& model) {
    Schema schema{.columns = {}, .row_shape = {*model.recipe().latent}};
    for (Index dimension = 1; dimension <= *model.recipe().latent; ++dimension) {
        schema.columns.push_back({.name = get_latent_name(dimension), .position = dimension - 1});
    }
    return schema;
}

/// An unnamed column gets a prefix, since an all-numeric header would be read back as data.
std::string get_header_name(const std::string& name, bool has_name) { return has_name ? name : "column_" + name; }

std::vector<std::string> get_header_names(const Schema& schema) {
    std::vector<std::string> names;
    for (const Column& column : schema.columns) names.push_back(get_header_name(column.name, schema.has_names));
    return names;
}

/// Whether f32 would lose precision on the column's numbers, as it does on timestamps.
bool requires_f64(const Column& column) {
    const auto is_inexact = [](double number) { return static_cast<double>(static_cast<float>(number)) != number; };
    if (column.kind == Column::Kind::constant) return is_inexact(column.center);
    if (column.kind == Column::Kind::category) {
        return std::ranges::any_of(column.categories,
                                   [&](const auto& name) { return is_inexact(io::parse_cell(name).number); });
    }
    return std::abs(column.center) > 1e3 * column.scale || column.scale > 1e20 || column.scale < 1e-20;
}

/// Writes scaled values in their columns' original units and categories.
class CellWriter {
public:
    /// `force_f64` makes npy output f64, so that it represents any input number exactly.
    CellWriter(StreamingInference& inference, const Schema& schema, StreamingInference::KeyColumn key_column,
               const std::vector<std::string>& names, const Shape& row_shape, bool force_f64 = false)
        : schema_(schema), writes_text_(inference.writes_text()) {
        for (const Column& column : schema.columns) {
            requires_f64_.push_back(requires_f64(column));
            for (const std::string& name : column.categories) {
                if (writes_text_ || !std::isnan(io::parse_cell(name).number)) continue;
                detail::fail({}, "npy output requires numbers, but column '", column.name, "' has the category '", name,
                             "'; write CSV instead");
            }
        }
        writer = &inference.open_output(key_column, names, row_shape,
                                        force_f64 || std::ranges::contains(requires_f64_, true));
    }

    void write(Index column_index, float value) const {
        const auto index = static_cast<std::size_t>(column_index);
        const Column& column = schema_.columns[index];
        if (writes_text_ && column.kind == Column::Kind::category) return writer->text(column.category_of(value));
        const double number = column.number_of(value);
        const bool fits_f32 = !requires_f64_[index] && std::abs(number) <= std::numeric_limits<float>::max();
        fits_f32 ? writer->number(static_cast<float>(number)) : writer->number(number);
    }

    io::TableWriter* writer;

private:
    const Schema& schema_;
    bool writes_text_;
    std::vector<bool> requires_f64_;
};

/// Writes the model's columns, whose values `compute` produces. `validate_row` may reject an input row by throwing.
Index write_computed_rows(
    StreamingInference& inference, const Schema& schema,
    const std::function<void(TableModel::Worker&, const StreamingInference::RowSlice&, std::span<float>)>& compute,
    const StreamingInference::RowCallback& validate_row = {}) {
    const CellWriter cell_writer(inference, schema, StreamingInference::KeyColumn::id, get_header_names(schema),
                                 schema.row_shape);
    std::vector<float> outputs;
    return inference.run(
        {{outputs, schema.size()}},
        [&](TableModel::Worker& worker, const auto& slice) { compute(worker, slice, slice.get_output(outputs)); },
        [&](const io::Rows& rows, Index row) {
            if (validate_row) validate_row(rows, row);
            Index column = 0;
            for (const float value : get_rows(outputs, row, schema.size())) cell_writer.write(column++, value);
        });
}

}  // namespace

Index write_codes(const TableModel& model, io::TableReader& reader, const ApplyOptions& options) {
    const Index latent_size = *model.recipe().latent;
    StreamingInference inference(model, model.schema(), reader, options);
    io::TableWriter& writer =
        inference.open_output(StreamingInference::KeyColumn::id, get_header_names(make_latent_schema(model)));
    std::vector<float> latents;
    return inference.run(
        {{latents, latent_size}},
        [&](TableModel::Worker& worker, const auto& slice) {
            worker.encode(slice.values, slice.get_output(latents), slice.values_offset);
        },
        [&](const io::Rows&, Index row) { writer.numbers(get_rows(latents, row, latent_size)); });
}

Index write_decoded(const TableModel& model, io::TableReader& reader, const ApplyOptions& options) {
    detail::check_can_decode(model.recipe().window);
    Schema latent_schema = make_latent_schema(model);
    const io::TableHead& head = reader.head();
    if (head.has_header) latent_schema.id = head.names.front();  // ignored if that column is a latent dimension
    const Index latent_size = latent_schema.size();
    StreamingInference inference(model, latent_schema, reader, options);
    if (const std::string extra_name = get_latent_name(latent_size + 1); inference.match().find(extra_name)) {
        reader.fail("unexpected column '" + extra_name + "': the model's latent size is " +
                    std::to_string(latent_size));
    }
    const auto decode = [&](TableModel::Worker& worker, const StreamingInference::RowSlice& slice,
                            std::span<float> outputs) {
        worker.decode(get_rows(slice.values, slice.values_offset, latent_size, slice.row_count), outputs);
    };
    return write_computed_rows(inference, model.schema(), decode, [&](const io::Rows& rows, Index row) {
        for (Index dimension = 0; dimension < latent_size; ++dimension) {
            if (!inference.is_missing(row, dimension)) continue;
            reader.fail("a latent vector cannot have a missing value", rows.lines[static_cast<std::size_t>(row)],
                        inference.match().get_source_index(dimension));
        }
    });
}

Index write_reconstructions(const TableModel& model, io::TableReader& reader, const ApplyOptions& options) {
    StreamingInference inference(model, model.schema(), reader, options);
    return write_computed_rows(inference, model.schema(),
                               [](TableModel::Worker& worker, const auto& slice, auto outputs) {
                                   worker.reconstruct(slice.values, outputs, slice.values_offset);
                               });
}

Index write_filled(const TableModel& model, io::TableReader& reader, const ApplyOptions& options) {
    const Schema& schema = model.schema();
    const io::TableHead& head = reader.head();
    StreamingInference inference(model, schema, reader, options);
    std::vector<std::string> names;
    for (const std::string& name : head.names) names.push_back(get_header_name(name, head.has_header));
    if (head.has_header && !options.json) names = head.raw_names;   // JSON keeps `head.names`, which are unique
    std::vector<std::optional<Index>> model_columns(names.size());  // indexed by input column
    for (Index column = 0; column < schema.size(); ++column) {
        const auto source = static_cast<std::size_t>(inference.match().get_source_index(column));
        model_columns[source] = column;
        if (schema.has_names && !head.has_header) names[source] = schema.columns[static_cast<std::size_t>(column)].name;
    }
    const CellWriter cell_writer(inference, schema, StreamingInference::KeyColumn::none, names, head.row_shape,
                                 !head.is_uint8);

    const bool writes_text = inference.writes_text();
    std::vector<float> outputs;
    const auto write_cell = [&](const io::Rows& rows, Index row, Index source) {
        const std::optional<Index> column = model_columns[static_cast<std::size_t>(source)];
        if (column && inference.is_missing(row, *column)) {
            return cell_writer.write(*column, outputs[static_cast<std::size_t>(row * schema.size() + *column)]);
        }
        const double number = rows.number(row, source);
        if (!writes_text) {
            if (std::isnan(number) && !rows.is_missing(row, source)) {
                reader.fail("npy output requires numbers, but this cell is text; write CSV instead",
                            rows.lines[static_cast<std::size_t>(row)], source);
            }
            return cell_writer.writer->number(number);
        }
        // Imputed values use a decimal point, so the column's other numbers cannot keep a decimal comma.
        const bool is_number =
            column && schema.columns[static_cast<std::size_t>(*column)].kind != Column::Kind::category;
        const bool needs_reformatting = is_number && !std::isnan(number) &&
                                        (options.json || io::parse_cell(rows.text(row, source)).number != number);
        needs_reformatting ? cell_writer.writer->number(number) : inference.copy_cell(rows, row, source);
    };
    return inference.run(
        {{outputs, schema.size()}},
        [&](TableModel::Worker& worker, const auto& slice) {
            worker.reconstruct(slice.values, slice.get_output(outputs), slice.values_offset);
        },
        [&](const io::Rows& rows, Index row) {
            for (Index source = 0; source < rows.columns; ++source) write_cell(rows, row, source);
        });
}

}  // namespace xg::train
