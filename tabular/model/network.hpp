#pragma once

#include <xgrad/autodiff/ops/random.hpp>
#include <xgrad/nn/autoencoder.hpp>
#include <xgrad/tabular/model/recipe.hpp>
#include <xgrad/tabular/schema/schema.hpp>

namespace xg::detail {

/// Seeds this thread's default generator, and restores its previous state on destruction.
class SeededScope {
public:
    explicit SeededScope(std::uint64_t seed) { default_generator().manual_seed(seed); }
    SeededScope(const SeededScope&) = delete;
    SeededScope& operator=(const SeededScope&) = delete;
    ~SeededScope() { default_generator().set_state(saved_state_); }

private:
    Tensor saved_state_ = default_generator().get_state();
};

/// The ensemble of autoencoders for a recipe with every field set. Regularization increases with the member's index:
/// the first has the least noise and no trimming, and the last has the recipe's full noise and trimming.
class TableNetwork : public nn::Module {
public:
    TableNetwork(const train::Recipe& recipe, const train::Schema& schema);

    /// Throws if `schema` has no features, or its scaling does not suit `recipe.loss`.
    static void check_schema(const train::Recipe& recipe, const train::Schema& schema);
    /// Computes the parameter count without allocating the network.
    static double count_weights(const train::Recipe& recipe, const train::Schema& schema);

    /// Returns the mean loss over members, examples and features. If `has_missing`, NaN features are masked out.
    Tensor loss(const Tensor& features, bool has_missing);

    void members(nn::Visitor& visit) override;

    std::vector<nn::Autoencoder> autoencoders;

private:
    std::vector<double> trim_fractions_;
};

}  // namespace xg::detail
