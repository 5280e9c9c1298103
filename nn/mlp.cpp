#include <xgrad/autodiff/support/error.hpp>
#include <xgrad/nn/dropout.hpp>
#include <xgrad/nn/linear.hpp>
#include <xgrad/nn/mlp.hpp>
#include <xgrad/nn/normalization.hpp>

namespace xg::nn {

MLP::MLP(const std::vector<Index>& widths, const MLPOptions& options) {
    if (widths.size() < 2)
        detail::fail("MLP", "widths must have at least two entries (input and output), not ", widths.size());
    if (!options.activation->state().empty()) {
        detail::fail("MLP", "options.activation has Variables, which all hidden layers would share; use a Sequential");
    }
    if (options.input_dropout != 0) append(Dropout(options.input_dropout));
    for (std::size_t i = 1; i < widths.size(); ++i) {
        append(Linear(widths[i - 1], widths[i], {.bias = options.bias, .dtype = options.dtype}));
        if (i + 1 == widths.size()) break;
        if (options.batch_norm) append(BatchNorm1d(widths[i], {.dtype = options.dtype}));
        append(options.activation.share());
        if (options.dropout != 0) append(Dropout(options.dropout));
    }
}

}  // namespace xg::nn
