#include <xgrad/autodiff/ops/sources.hpp>
#include <xgrad/tabular/model/model_impl.hpp>

namespace xg::train {
namespace {

Frozen freeze_for_block(detail::TableNetwork& network, Index input_size, const auto& function) {
    const PrecisionScope full_precision(Precision::f32);
    network.eval();
    return freeze(function, zeros({TableModel::Impl::block_size, input_size}));
}

}  // namespace

TableModel::Impl::Impl(Schema schema, Recipe recipe, detail::TableNetwork& network)
    : schema(std::move(schema)),
      recipe(std::move(recipe)),
      feature_map(this->schema),
      weights(network.state()),
      encode(freeze_for_block(network, get_input_size(),
                              [&](const Tensor& x) { return network.autoencoders.front().encode(x); })),
      decode(freeze_for_block(network, *this->recipe.latent,
                              [&](const Tensor& latent) { return network.autoencoders.front().decode(latent); })),
      reconstruct_ensemble(freeze_for_block(network, get_input_size(),
                                            [&](const Tensor& x) {
                                                std::vector<Tensor> reconstructions;
                                                for (nn::Autoencoder& member : network.autoencoders)
                                                    reconstructions.push_back(member(x));
                                                return reconstructions;
                                            })),
      error_weights(network.autoencoders.size() * this->schema.columns.size(), 1) {}

const Schema& TableModel::schema() const { return impl_->schema; }
const Recipe& TableModel::recipe() const { return impl_->recipe; }
const History& TableModel::history() const { return impl_->history; }
Index TableModel::rows_seen() const { return impl_->score_quantiles.row_count; }

Index TableModel::parameter_count() const {
    return static_cast<Index>(detail::TableNetwork::count_weights(recipe(), schema()));
}

float TableModel::threshold() const { return impl_->threshold; }

float TableModel::threshold(double contamination) const {
    return contamination == recipe().contamination ? threshold() : impl_->score_quantiles.get_threshold(contamination);
}

TableModel::Worker TableModel::worker() const { return Worker(impl_); }

}  // namespace xg::train
