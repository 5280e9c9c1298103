// The stages of `TableModel::train`.
#pragma once

#include <xgrad/tabular/model/model_impl.hpp>
#include <xgrad/tabular/model/training_rows.hpp>

#include <map>

namespace xg::detail {

/// Validates `recipe`, and returns it with a default in every unset field. Loading a model never calls it.
train::Recipe apply_defaults(train::Recipe recipe, const train::Schema& schema, const TrainingStatistics& statistics);

/// Returns the JSON value of each field of `recipe` that differs from its legacy default. A checkpoint resumes only if
/// its tags match.
std::map<std::string, std::string> make_checkpoint_tags(const train::Recipe& recipe);

/// Trains `network`. Every field of `recipe` must be set.
train::History fit_network(TableNetwork& network, const train::Table& table, const train::Recipe& recipe,
                           const train::TrainOptions& options);

/// Sets each member's per-column error weights to the inverse of its mean training error, so that an average row scores
/// about 1.
void calibrate_error_weights(const std::shared_ptr<train::TableModel::Impl>& model, const train::Table& table);

}  // namespace xg::detail
