// Benchmark cases for function transforms. pytorch_cases.py defines PyTorch's under the same names.
#include "session.hpp"

#include <xgrad/xgrad.hpp>

namespace wide {

void time_transforms(const Session& session) {
    using Function = const std::function<Tensor(TensorRef)>&;
    struct TransformRow {
        const char* name;
        /// The input shape at the size "large". The network's width is its last dimension.
        Shape shape;
        bool needs_scalar_output;
        Tensor (*apply)(Function, TensorRef);
    };
    // clang-format off
    const std::vector<TransformRow> table{
        {"grad", {256, 256}, true, [](Function f, TensorRef x) { return grad(std::ref(f))(x); }},
        {"vjp", {256, 256}, false, [](Function f, TensorRef x) { return vjp(f, x, x).second; }},
        {"jvp", {256, 256}, false, [](Function f, TensorRef x) { return jvp(f, x, x).second; }},
        {"hvp", {256, 256}, true, [](Function f, TensorRef x) { return hvp(f, x, x).second; }},
        {"checkpoint", {256, 256}, true, [](Function f, TensorRef x) { return grad([&](TensorRef point) { return checkpoint(std::ref(f), point); })(x); }},
        {"jacobian", {128}, false, [](Function f, TensorRef x) { return jacobian(f, x); }},
        {"batch_jacobian", {64, 32}, false, [](Function f, TensorRef x) { return batch_jacobian(f, x); }},
        {"hessian", {128}, true, [](Function f, TensorRef x) { return hessian(f, x); }},
        {"gradcheck", {8, 16}, false, [](Function f, TensorRef x) { return tensor(gradcheck(f, x).passed); }},
    };
    // clang-format on
    for (const TransformRow& row : table) {
        for (const CaseLabel& label : session.select_labels("transform", row.name, {"tiny", "large"})) {
            if (label.subject == "gradcheck" && label.dtype != f64) continue;
            Shape shape = row.shape;
            if (label.size == "tiny") std::ranges::fill(shape, 4);
            test::Sampler sampler;
            const Tensor x = sampler.uniform(shape, label.dtype);
            const Tensor weight1 = sampler.uniform({shape.back(), shape.back()}, label.dtype, -0.1, 0.1);
            const Tensor weight2 = sampler.uniform(weight1.shape(), label.dtype, -0.1, 0.1);
            const std::function<Tensor(TensorRef)> network = [&](TensorRef point) {
                const Tensor y = tanh(linear(tanh(linear(point, weight1)), weight2));
                return row.needs_scalar_output ? sum(y) : y;
            };
            session.time_pass(label, "call", {x, weight1, weight2}, [&] { return Tensors{row.apply(network, x)}; });
        }
    }
}

}  // namespace wide
