#include <xgrad/autodiff/ops/host.hpp>
#include <xgrad/io/array/npy_metadata.hpp>
#include <xgrad/io/text/format.hpp>
#include <xgrad/tabular/loading/array_columns.hpp>
#include <xgrad/tabular/loading/roles.hpp>
#include <xgrad/tabular/loading/scaling.hpp>
#include <xgrad/tabular/loading/unscaled_table.hpp>

#include <numeric>

namespace xg::detail {

using train::Column;
using train::LeftOut;

ArrayColumns::ArrayColumns(const std::filesystem::path& path, const io::TableReader& reader,
                           const ColumnMetadata* metadata, const train::LoadTableOptions& options)
    : array_(path, f64) {
    check_row_count(reader, row_count(), options.window);
    metadata != nullptr ? initialize_from_metadata(reader, *metadata) : initialize_from_array(reader);
    apply_options(reader, options);
}

/// Each column gets the origin that loading into memory would choose.
void ArrayColumns::initialize_from_array(const io::TableReader& reader) {
    io::Rows first_rows{.columns = width_, .numbers = {}, .texts = {}, .lines = {}};
    first_rows.lines.resize(
        static_cast<std::size_t>(std::clamp<Index>((1 << 20) / width_, 1, std::min<Index>(row_count(), 1024))));
    std::ranges::iota(first_rows.lines, 0);
    first_rows.numbers = to_vector<double>(array_.read(first_rows.lines));
    for (Index position = 0; position < width_; ++position) {
        ColumnProfiler profiler(reader, position, ColumnRole::numbers);
        profiler.prepare_block(first_rows);
        schema.columns.push_back({.name = reader.head().names[static_cast<std::size_t>(position)],
                                  .origin = profiler.origin(),
                                  .position = position});
        sources_.push_back(position);
        shifts_.push_back(profiler.origin());
    }
    token_values_.resize(sources_.size());
    complete_schema(schema, reader, {});
}

void ArrayColumns::initialize_from_metadata(const io::TableReader& reader, const ColumnMetadata& metadata) {
    try {
        schema = train::schema_from_json(metadata.get_attribute(schema_attribute));
    } catch (const Error& error) {
        reader.fail(format_text("the column metadata is corrupt: {}", error.what()));
    }
    for (Index source = 0; const ColumnMetadata::Column& stored : metadata.columns) {
        const Column* const column =
            sources_.size() < schema.columns.size() ? &schema.columns[sources_.size()] : nullptr;
        if (column != nullptr && column->name == stored.name && column->categories == stored.categories &&
            (column->kind == Column::Kind::category ||
             (column->kind == Column::Kind::number && column->origin == stored.origin))) {
            sources_.push_back(source);
            std::vector<float>& values = token_values_.emplace_back();
            for (std::size_t token_id = 0; token_id <= stored.categories.size() && !stored.categories.empty();
                 ++token_id)
                values.push_back(token_id == 0 ? missing_value : static_cast<float>(token_id - 1));
        } else if (stored.name == schema.label) {
            label_ = source;
        }
        ++source;
    }
    if (sources_.size() != schema.columns.size()) reader.fail("the column metadata does not match the stored schema");
    shifts_.resize(sources_.size());
}

void ArrayColumns::apply_options(const io::TableReader& reader, train::LoadTableOptions options) {
    // Options that were already applied during conversion may be repeated.
    const auto is_excluded = [&](const std::string& name) {
        return std::ranges::any_of(schema.left_out, [&](const LeftOut& column) {
            return column.why != LeftOut::Why::label && normalize_name(column.name) == normalize_name(name);
        });
    };
    std::erase_if(options.ignore, is_excluded);
    if (is_excluded(options.id)) options.id.clear();

    const std::vector<ColumnRole> roles = resolve_column_roles(reader, options);
    exclude_columns([&](std::size_t i) -> std::optional<LeftOut::Why> {
        const Column& column = schema.columns[i];
        const ColumnRole role = roles[static_cast<std::size_t>(sources_[i])];
        const bool is_category = column.kind == Column::Kind::category;
        if (role == (is_category ? ColumnRole::numbers : ColumnRole::categories) ||
            (role == ColumnRole::label && is_category))
            reader.fail("the column types of a large or converted npy file are fixed", {}, sources_[i],
                        {{std::string(get_option_name(role)), "", "when converting the file"}});
        if (role == ColumnRole::id) schema.id = column.name;
        if (role == ColumnRole::label) schema.label = column.name, label_ = sources_[i];
        if (role == ColumnRole::ignored) return LeftOut::Why::ignored;
        if (role == ColumnRole::id) return LeftOut::Why::id;
        return role == ColumnRole::label ? std::optional(LeftOut::Why::label) : std::nullopt;
    });
    if (options.scaling != train::Scaling::automatic) schema.shares_scale = options.scaling == train::Scaling::shared;
}

void ArrayColumns::exclude_columns(const std::function<std::optional<LeftOut::Why>(std::size_t)>& get_reason) {
    std::size_t kept = 0;
    for (std::size_t i = 0; i < sources_.size(); ++i) {
        if (const std::optional reason = get_reason(i)) {
            schema.left_out.push_back({schema.columns[i].name, *reason, schema.columns[i].position});
            continue;
        }
        std::swap(schema.columns[kept], schema.columns[i]);
        std::swap(token_values_[kept], token_values_[i]);
        sources_[kept] = sources_[i];
        shifts_[kept++] = shifts_[i];
    }
    if (kept < sources_.size()) schema.row_shape = {kept};
    schema.columns.resize(kept);
    token_values_.resize(kept);
    sources_.resize(kept);
    shifts_.resize(kept);
    std::ranges::sort(schema.left_out, {}, &LeftOut::position);
}

void ArrayColumns::validate_rows(std::span<const Index> rows, const io::TableReader& reader) const {
    const Elements<double> numbers(array_.read(rows));
    const double* cells = numbers.data();
    for (const Index row : rows) {
        for (std::size_t i = 0; i < sources_.size(); ++i) {
            const double cell = cells[sources_[i]];
            if (std::abs(cell) > max_cell_magnitude)
                reader.fail(describe_out_of_range(format_text("{}", cell)), row + 1, sources_[i]);
            if (token_values_[i].empty()) continue;
            if (const auto error = get_category_index_error(cell, token_values_[i].size() - 1))
                reader.fail(*error, row + 1, sources_[i]);
        }
        cells += width_;
    }
}

void ArrayColumns::append_unscaled(std::span<const Index> rows, CellStore& cells) const {
    const Elements<double> numbers(array_.read(rows));
    std::vector<std::size_t> categories;
    for (std::size_t i = 0; i < sources_.size(); ++i) {
        if (!token_values_[i].empty()) categories.push_back(i);
    }
    float* unscaled = cells.append(std::ssize(rows), sources_).data();
    for (const double* row = numbers.begin(); row != numbers.end(); row += width_, unscaled += sources_.size()) {
        if (std::ssize(sources_) == width_) {
            std::transform(row, row + width_, shifts_.begin(), unscaled, to_unscaled);
        } else {
            for (std::size_t i = 0; i < sources_.size(); ++i) unscaled[i] = to_unscaled(row[sources_[i]], shifts_[i]);
        }
        for (const std::size_t i : categories) {
            const bool is_known = unscaled[i] >= 0 && unscaled[i] + 1 < static_cast<float>(token_values_[i].size());
            unscaled[i] = box_token_id(is_known ? static_cast<std::uint32_t>(unscaled[i]) + 1 : 0);
        }
    }
}

std::vector<std::int8_t> ArrayColumns::read_labels(std::span<const Index> rows, const io::TableReader& reader) const {
    std::vector<std::int8_t> labels;
    if (!label_) return labels;
    io::Rows block{.columns = width_, .numbers = to_vector<double>(array_.read(rows)), .texts = {}, .lines = {}};
    for (const Index row : rows) {
        block.lines.push_back(row + 1);
        labels.push_back(train::parse_label(reader, block, block.size() - 1, *label_));
    }
    return labels;
}

Tensor ArrayColumns::read_values(std::span<const Index> rows) const {
    CellStore cells;
    append_unscaled(rows, cells);
    apply_scales(schema, cells, token_values_);
    return std::move(cells).to_tensor();
}

}  // namespace xg::detail
