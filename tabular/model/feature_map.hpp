#pragma once

#include <xgrad/autodiff/ir/tensor.hpp>
#include <xgrad/tabular/schema/schema.hpp>

#include <algorithm>
#include <functional>

namespace xg::detail {

/// Maps a row's values to network features and back. A numeric column has one feature, a categorical column is one-hot
/// encoded, and a constant column has none. The features of a missing value or an unseen category are NaN.
class FeatureMap {
public:
    /// Values are clamped to this magnitude, so that squared errors cannot overflow.
    static constexpr float max_magnitude = 1e6F;
    static float clamp_value(float value) { return std::clamp(value, -max_magnitude, max_magnitude); }

    explicit FeatureMap(const train::Schema& schema);

    Index size() const { return offsets_.back(); }
    Index column_count() const { return std::ssize(kinds_); }

    struct ScanResult {
        /// `expand` would return the values unchanged: all are numeric, present and within `max_magnitude`.
        bool is_identity;
        bool has_extreme_values;
    };
    /// Scans `values` once. A value is extreme if its magnitude exceeds `outlier_cutoff`.
    ScanResult scan(const Tensor& values, float outlier_cutoff = max_magnitude) const;

    /// Converts values (rows, columns) to features (rows, features).
    void expand(std::span<const float> values, float* features) const;
    Tensor expand(const Tensor& values) const;
    /// The inverse of `expand`. A categorical column takes the argmax of its features.
    void collapse(const float* features, std::span<float> values) const;

    /// Sums one row's features by column.
    void sum_by_column(const float* features, float* sums) const;
    /// Appends each element of `per_column` to `per_feature`, once per feature of that column.
    void append_per_feature(const float* per_column, std::vector<float>& per_feature) const;
    /// Counts the values of one row that are not missing, unseen or in a constant column.
    Index count_observed(const float* values) const;
    /// Sets `contributions` to `penalty` for each unseen category and each changed constant in one row.
    void penalize_unseen(const float* values, float* contributions, float penalty) const;

private:
    bool is_unseen(Index column, float value) const {
        return value == train::Column::unseen && kind(column) != train::Column::Kind::number;
    }
    train::Column::Kind kind(Index column) const { return kinds_[static_cast<std::size_t>(column)]; }
    template <class T>
    std::span<T> get_column_features(T* row, Index column) const {
        const auto index = static_cast<std::size_t>(column);
        return {row + offsets_[index], row + offsets_[index + 1]};
    }

    std::vector<train::Column::Kind> kinds_;
    std::vector<Index> offsets_{0};  ///< the offset of each column's first feature, then the feature count
    bool is_all_numeric_ = true;
};

/// Returns the mean squared difference between `values` and `predict(chunk)`, in chunks of `chunk_size` rows. Missing
/// values are skipped, and a wrong category counts as 1.
double compute_mean_squared_error(const train::Schema& schema, const Tensor& values, Index chunk_size,
                                  const std::function<Tensor(const Tensor&)>& predict);

}  // namespace xg::detail
