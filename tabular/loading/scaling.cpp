#include <xgrad/tabular/loading/scaling.hpp>
#include <xgrad/tabular/schema/cell_value.hpp>

namespace xg::detail {
namespace {

using train::Column;

/// Falls back on the validation rows for a column that has no number in the training rows.
void add_to_empty_columns(ColumnStatistics& statistics, const std::vector<Column>& columns, const CellStore& cells,
                          Index training_rows) {
    for (std::size_t i = 0; i < columns.size(); ++i) {
        if (statistics.count[i] > 0 || columns[i].kind != Column::Kind::number) continue;
        for (Index row = training_rows; row < cells.row_count(); ++row) statistics.add(cells.row(row), i, i + 1);
    }
}

bool is_extreme_value(const Column& column, float unscaled) {
    return std::abs(*column.origin + unscaled - column.center) > outlier_cutoff_deviations * column.scale;
}

void set_global_scale(std::vector<Column>& columns, double minimum, double maximum) {
    for (Column& column : columns) {
        if (column.kind != Column::Kind::number) continue;
        column.center = minimum;
        column.scale = maximum > minimum ? maximum - minimum : 1;
    }
}

/// Refits the `candidates` without their extreme values, where that divides a scale by more than `min_gain`.
void refit_without_extreme_values(std::vector<Column>& columns, const std::vector<std::size_t>& candidates,
                                  const CellStore& cells, Index training_rows, double min_gain) {
    constexpr int round_count = 2;  // a large extreme value can mask a smaller one
    for (int round = 0; round < round_count && !candidates.empty(); ++round) {
        ColumnStatistics statistics(columns.size());
        for (Index row = 0; row < training_rows; ++row) {
            for (const std::size_t i : candidates) {
                if (!is_extreme_value(columns[i], cells.row(row)[i])) statistics.add(cells.row(row), i, i + 1);
            }
        }
        for (const std::size_t i : candidates) {
            Column refitted = columns[i];
            if (statistics.minimum[i] < statistics.maximum[i]) statistics.fit(refitted, i);
            if (refitted.scale * min_gain < columns[i].scale) columns[i] = refitted;
        }
    }
}

}  // namespace

void fit_scales(train::Schema& schema, const ColumnStatistics* full_statistics, const CellStore& cells,
                Index training_rows, bool is_uint8, bool is_series) {
    if (schema.shares_scale && is_uint8) return set_global_scale(schema.columns, 0, 255);

    ColumnStatistics statistics =
        full_statistics != nullptr ? *full_statistics : ColumnStatistics(schema.columns.size());
    for (Index row = 0; row < training_rows && full_statistics == nullptr; ++row)
        statistics.add(cells.row(row), 0, schema.columns.size());
    add_to_empty_columns(statistics, schema.columns, cells, training_rows);
    double minimum = std::numeric_limits<double>::infinity();
    double maximum = -minimum;
    std::vector<std::size_t> candidates;
    for (std::size_t i = 0; i < schema.columns.size(); ++i) {
        Column& column = schema.columns[i];
        if (column.kind != Column::Kind::number) continue;
        const double origin = *column.origin;
        if (schema.shares_scale) {
            minimum = std::min(minimum, origin + statistics.minimum[i]);
            maximum = std::max(maximum, origin + statistics.maximum[i]);
        } else if (statistics.minimum[i] == statistics.maximum[i]) {
            column.kind = Column::Kind::constant;
            column.center = origin + statistics.minimum[i];
        } else {
            statistics.fit(column, i);
            if (is_extreme_value(column, statistics.minimum[i]) || is_extreme_value(column, statistics.maximum[i]))
                candidates.push_back(i);
        }
    }
    if (schema.shares_scale) set_global_scale(schema.columns, minimum, maximum);
    // Outside a series, a column may simply be heavy-tailed, so its extremes are excluded only if they dominate the
    // scale.
    refit_without_extreme_values(schema.columns, candidates, cells, training_rows, is_series ? 1 : 4);
}

void apply_scales(const train::Schema& schema, const CellStore& cells,
                  const std::vector<std::vector<float>>& token_values) {
    std::vector<double> shifts, scales;
    std::vector<std::size_t> non_numeric_columns;
    for (const Column& column : schema.columns) {
        if (column.kind != Column::Kind::number) non_numeric_columns.push_back(shifts.size());
        shifts.push_back(column.center - column.origin.value_or(column.center));
        scales.push_back(column.scale);
    }
    // Each row is scaled in one branch-free loop. Non-numeric columns are encoded first and written back afterward.
    std::vector<float> non_numeric_values(non_numeric_columns.size());
    for (Index row = 0; row < cells.row_count(); ++row) {
        float* values = cells.row(row);
        std::ranges::transform(non_numeric_columns, non_numeric_values.begin(), [&](std::size_t i) {
            return token_values[i].empty() ? encode_constant(values[i], shifts[i])
                                           : token_values[i][unbox_token_id(values[i])];
        });
        for (std::size_t i = 0; i < shifts.size(); ++i) values[i] = scale_number(values[i], shifts[i], scales[i]);
        for (std::size_t i = 0; i < non_numeric_columns.size(); ++i)
            values[non_numeric_columns[i]] = non_numeric_values[i];
    }
}

}  // namespace xg::detail
