#include <xgrad/autodiff/support/error.hpp>
#include <xgrad/nn/activations.hpp>
#include <xgrad/nn/maxout.hpp>

namespace xg::nn {
namespace {

Index compute_linear_width(Index in_features, Index out_features, Index pieces) {
    if (in_features < 1 || out_features < 1 || pieces < 1) {
        detail::fail("Maxout", "in_features, out_features and pieces must be positive, not ", in_features, ", ",
                     out_features, " and ", pieces);
    }
    detail::check_shape("Maxout", {out_features, pieces, in_features});
    return out_features * pieces;
}

}  // namespace

Maxout::Maxout(Index in_features, Index out_features, Index pieces, LinearOptions options)
    : Linear(in_features, compute_linear_width(in_features, out_features, pieces), options), pieces_(pieces) {}

Tensor Maxout::forward(const Tensor& x) { return maxout(Linear::forward(x), pieces_); }

}  // namespace xg::nn
