#include <xgrad/autodiff/ops/host.hpp>
#include <xgrad/autodiff/ops/index.hpp>
#include <xgrad/autodiff/ops/shape.hpp>
#include <xgrad/tabular/model/feature_map.hpp>
#include <xgrad/tabular/model/windows.hpp>
#include <xgrad/tabular/report/baseline.hpp>
#include <xgrad/tabular/report/pca.hpp>

namespace xg::train::report {

double compute_pca_error(const Table& table, Index component_count, Index window, const Tensor& values) {
    const detail::FeatureMap feature_map(table.schema);
    const Index width = window * feature_map.size();
    const auto to_features = [&](const Tensor& rows) {
        return reshape(feature_map.scan(rows).is_identity ? rows : feature_map.expand(rows), {-1, width});
    };
    const auto get_rows = [&](const Tensor& starts) {
        return to_features(detail::gather_windows(table.values, starts, window));
    };
    // With a component per feature, PCA is lossless and needs no fit.
    std::optional<Pca> pca;
    if (component_count < width) pca.emplace(get_rows, table.training_rows - window + 1, width, component_count);

    // Evaluate on non-overlapping windows.
    const Tensor complete_windows = narrow(values, 0, 0, values.size(0) / window * window);
    return detail::compute_mean_squared_error(
        table.schema, complete_windows, window * Pca::get_block_size(width), [&](const Tensor& block) {
            const Elements<float> predictions(pca ? pca->reconstruct(to_features(block)) : to_features(block));
            return generate<float>(block.shape(),
                                   [&](std::span<float> out) { feature_map.collapse(predictions.data(), out); });
        });
}

}  // namespace xg::train::report
