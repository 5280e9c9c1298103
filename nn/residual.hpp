#pragma once

#include <xgrad/nn/activations.hpp>
#include <xgrad/nn/sequential.hpp>

namespace xg::nn {

/// A skip connection: `shortcut(x) + body(x)`. Both outputs must have the same shape, so a body that changes the width
/// requires a projection shortcut, such as a `Linear`.
class Residual : public Layer {
public:
    explicit Residual(AnyLayer body, AnyLayer shortcut = Identity())
        : body_(std::move(body)), shortcut_(std::move(shortcut)) {}

    /// The two branches.
    Layer& body() const { return *body_; }
    Layer& shortcut() const { return *shortcut_; }

    Tensor forward(const Tensor& x) override;
    void members(Visitor& visit) override;

private:
    AnyLayer body_;
    AnyLayer shortcut_;
};

}  // namespace xg::nn
