#pragma once

#include <xgrad/nn/module.hpp>

namespace xg::nn {

struct RadialBasisOptions {
    /// The initial standard deviation of every basis function.
    double width = 1;
    /// A Variable that is not learned is still part of the state.
    bool learn_centres = true;
    bool learn_widths = false;
};

/// Gaussian radial basis functions: (..., in) -> (..., count), where output `j` is exp(-|x - centres[j]|^2 / (2 *
/// width[j]^2)).
class RadialBasis : public Layer {
public:
    /// `initial_centers` is (count, in), such as rows of the data or a grid. It sets the layer's dtype and device.
    explicit RadialBasis(const Tensor& initial_centers, const RadialBasisOptions& options = {});

    Tensor forward(const Tensor& x) override;
    void members(Visitor& visit) override;

    Variable centres;     ///< (count, in)
    Variable log_widths;  ///< (count); logarithms, so that no step makes a width negative
};

}  // namespace xg::nn
