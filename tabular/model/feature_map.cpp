#include <xgrad/autodiff/ops/host.hpp>
#include <xgrad/autodiff/ops/shape.hpp>
#include <xgrad/tabular/model/feature_map.hpp>

#include <numeric>

namespace xg::detail {

using train::Column;

FeatureMap::FeatureMap(const train::Schema& schema) {
    for (const Column& column : schema.columns) {
        kinds_.push_back(column.kind);
        offsets_.push_back(size() + (column.kind == Column::Kind::number     ? 1
                                     : column.kind == Column::Kind::category ? std::ssize(column.categories)
                                                                             : 0));
        is_all_numeric_ = is_all_numeric_ && column.kind == Column::Kind::number;
    }
}

FeatureMap::ScanResult FeatureMap::scan(const Tensor& values, float outlier_cutoff) const {
    unsigned has_invalid = 0;
    unsigned has_extreme = 0;
    for (const float value : Elements<float>(values)) {
        has_invalid |= static_cast<unsigned>(!(std::abs(value) <= max_magnitude));
        has_extreme |= static_cast<unsigned>(std::abs(value) > outlier_cutoff);
    }
    return {is_all_numeric_ && has_invalid == 0, has_extreme != 0};
}

void FeatureMap::expand(std::span<const float> values, float* features) const {
    if (is_all_numeric_) {
        std::ranges::transform(values, features, [](float value) { return clamp_value(value); });
        return;
    }
    for (const float* cell = values.data(); cell != values.data() + values.size(); features += size()) {
        for (Index column = 0; column < column_count(); ++column, ++cell) {
            const std::span<float> column_features = get_column_features(features, column);
            if (kind(column) == Column::Kind::number) {
                column_features[0] = clamp_value(*cell);
            } else if (*cell >= 0 && *cell < static_cast<float>(column_features.size())) {
                std::ranges::fill(column_features, 0.0F);
                column_features[static_cast<std::size_t>(*cell)] = 1;
            } else {
                std::ranges::fill(column_features, NAN);
            }
        }
    }
}

Tensor FeatureMap::expand(const Tensor& values) const {
    const Elements<float> cells(values);
    return generate<float>({values.size(0), size()}, [&](std::span<float> out) { expand(cells, out.data()); });
}

void FeatureMap::collapse(const float* features, std::span<float> values) const {
    if (is_all_numeric_) {
        std::copy_n(features, values.size(), values.data());
        return;
    }
    for (float* cell = values.data(); cell != values.data() + values.size(); features += size()) {
        for (Index column = 0; column < column_count(); ++column, ++cell) {
            const std::span<const float> column_features = get_column_features(features, column);
            *cell = kind(column) == Column::Kind::number
                        ? column_features[0]
                        : static_cast<float>(std::ranges::max_element(column_features) - column_features.begin());
        }
    }
}

void FeatureMap::sum_by_column(const float* features, float* sums) const {
    if (is_all_numeric_) {
        std::copy_n(features, size(), sums);
        return;
    }
    for (Index column = 0; column < column_count(); ++column) {
        const std::span<const float> column_features = get_column_features(features, column);
        sums[column] = std::accumulate(column_features.begin(), column_features.end(), 0.0F);
    }
}

void FeatureMap::append_per_feature(const float* per_column, std::vector<float>& per_feature) const {
    for (std::size_t column = 0; column < kinds_.size(); ++column)
        per_feature.insert(per_feature.end(), static_cast<std::size_t>(offsets_[column + 1] - offsets_[column]),
                           per_column[column]);
}

Index FeatureMap::count_observed(const float* values) const {
    if (is_all_numeric_) return std::count_if(values, values + size(), [](float value) { return !std::isnan(value); });
    Index count = 0;
    for (Index column = 0; column < column_count(); ++column) {
        const float value = values[column];
        if (kind(column) != Column::Kind::constant && !std::isnan(value) && !is_unseen(column, value)) ++count;
    }
    return count;
}

void FeatureMap::penalize_unseen(const float* values, float* contributions, float penalty) const {
    for (Index column = 0; !is_all_numeric_ && column < column_count(); ++column) {
        if (is_unseen(column, values[column])) contributions[column] = penalty;
    }
}

double compute_mean_squared_error(const train::Schema& schema, const Tensor& values, Index chunk_size,
                                  const std::function<Tensor(const Tensor&)>& predict) {
    double total = 0;
    Index observed_count = 0;
    for (const Tensor& chunk : split(values, chunk_size)) {
        const Elements<float> predictions(predict(chunk));
        const Elements<float> cells(chunk);
        for (Index cell = 0, count = chunk.numel(); cell < count;) {
            for (const Column& column : schema.columns) {
                const double difference = static_cast<double>(predictions[cell]) - cells[cell];
                ++cell;
                if (std::isnan(difference)) continue;
                total += column.kind == Column::Kind::number ? difference * difference
                                                             : static_cast<double>(difference != 0);
                ++observed_count;
            }
        }
    }
    return total / static_cast<double>(observed_count);
}

}  // namespace xg::detail
