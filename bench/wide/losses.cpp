// Benchmark cases for losses. pytorch_cases.py defines PyTorch's under the same names.
#include "session.hpp"

#include <xgrad/xgrad.hpp>

namespace wide {

void time_losses(const Session& session) {
    using namespace nn;
    const ShapesBySize shapes{{4, 8}, {256, 10}, {512, 512}};
    struct LossRow {
        const char* name;
        Tensor (*function)(TensorRef, TensorRef);
        bool takes_labels = false;
    };
    const std::vector<LossRow> table{
        {"mse_loss", [](TensorRef x, TensorRef y) { return mse_loss(x, y); }},
        {"l1_loss", [](TensorRef x, TensorRef y) { return l1_loss(x, y); }},
        {"huber_loss", [](TensorRef x, TensorRef y) { return huber_loss(x, y); }},
        {"binary_cross_entropy_with_logits",
         [](TensorRef x, TensorRef y) { return binary_cross_entropy_with_logits(x, y); }},
        {"cross_entropy", [](TensorRef x, TensorRef y) { return cross_entropy(x, y); }, true},
        {"cross_entropy.smoothed",
         [](TensorRef x, TensorRef y) { return cross_entropy(x, y, {.label_smoothing = 0.1}); }, true},
        {"cross_entropy.probabilities", [](TensorRef x, TensorRef y) { return cross_entropy(x, y); }},
        {"hinge_loss", [](TensorRef x, TensorRef y) { return hinge_loss(x, y); }},
        {"multi_margin_loss", [](TensorRef x, TensorRef y) { return multi_margin_loss(x, y); }, true},
        {"gaussian_kl", [](TensorRef x, TensorRef y) { return gaussian_kl(x, y); }},
        {"sparsity_penalty", [](TensorRef x, TensorRef) { return sparsity_penalty(sigmoid(x), 0.1); }},
    };
    for (const LossRow& row : table) {
        for (const CaseLabel& label : session.select_labels("loss", row.name, {"tiny", "medium", "large"})) {
            const Shape& shape = shapes.get_shape(label);
            test::Sampler sampler;
            const Tensor input = sampler.uniform(shape, label.dtype);
            const Tensor target = row.takes_labels ? sampler.uniform({shape[0]}, i64, 0, static_cast<double>(shape[1]))
                                                   : sampler.uniform(shape, label.dtype, 0, 1);
            session.time_function(
                label, {[&](const Tensors& inputs) { return row.function(inputs[0], inputs[1]); }, {input, target}, 1});
        }
    }
}

}  // namespace wide
