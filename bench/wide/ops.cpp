// Benchmark cases for every row of the tests' op table, and for each reduction and scan along each axis.
#include "../../tests/autodiff/ops/table.hpp"
#include "session.hpp"

#include <xgrad/xgrad.hpp>

namespace wide {
namespace {

using test::OpRow;

std::vector<OpRow> make_axis_rows() {
    const std::vector<std::pair<std::string, Tensor (*)(TensorRef, Index)>> ops{
        {"sum", [](TensorRef x, Index axis) { return sum(x, axis); }},
        {"prod", [](TensorRef x, Index axis) { return prod(x, axis); }},
        {"amax", [](TensorRef x, Index axis) { return amax(x, axis); }},
        {"argmax", [](TensorRef x, Index axis) { return argmax(x, axis); }},
        {"var", [](TensorRef x, Index axis) { return var(x, axis); }},
        {"norm", [](TensorRef x, Index axis) { return norm(x, 2, axis); }},
        {"logsumexp", [](TensorRef x, Index axis) { return logsumexp(x, axis); }},
        {"softmax", [](TensorRef x, Index axis) { return softmax(x, axis); }},
        {"log_softmax", [](TensorRef x, Index axis) { return log_softmax(x, axis); }},
        {"cumsum", [](TensorRef x, Index axis) { return cumsum(x, axis); }},
    };
    std::vector<OpRow> rows;
    for (const auto& op : ops) {
        for (Index axis = 0; axis < 3; ++axis) {
            const auto function = [f = op.second, axis](const Tensors& in) { return f(in[0], axis); };
            rows.push_back({op.first + ".axis" + std::to_string(axis), function, {{"abc"}}});
        }
    }
    return rows;
}

/// Doubles the sizes until an input or the output has at least 250,000 elements.
test::Sizes find_large_sizes(const OpRow& row) {
    for (Index base_size = 32;; base_size *= 2) {
        const test::Sizes sizes{base_size * 7 / 8, base_size * 5 / 4, base_size};
        Tensors tensors = row.sample(sizes, f32);
        tensors.push_back(row.function(tensors));
        if (std::ranges::any_of(tensors, [](TensorRef x) { return x.numel() >= 250'000; })) return sizes;
    }
}

/// Whether every input is smaller than `output_shape` and can be broadcast to it.
bool is_broadcast(const Tensors& inputs, const Shape& output_shape) {
    return inputs.size() > 1 && std::ranges::all_of(inputs, [&](TensorRef x) {
               const Shape shape = x.shape();
               const auto is_compatible = [](Index input_size, Index output_size) {
                   return input_size == 1 || input_size == output_size;
               };
               return shape.size() <= output_shape.size() && shape.numel() < output_shape.numel() &&
                      std::equal(shape.begin(), shape.end(), output_shape.end() - shape.size(), is_compatible);
           });
}

/// Returns `inputs` in `layout`, or an empty vector if that layout does not apply to them.
Tensors apply_layout(const OpRow& row, Tensors inputs, std::string_view layout) {
    if (const Shape output_shape = row.function(inputs).shape(); is_broadcast(inputs, output_shape)) {
        if (layout == "broadcast") return inputs;
        for (Tensor& input : inputs) input = contiguous(broadcast_to(input, output_shape));
    }
    if (layout == "contiguous") return inputs;
    if (inputs[0].dim() < 2) return {};
    if (layout == "broadcast") {
        inputs[0] = broadcast_to(narrow(inputs[0], 0, 0, 1), inputs[0].shape());
    } else {
        for (Tensor& input : inputs) input = test::with_memory_layout(input, test::MemoryLayout::transposed);
    }
    return inputs;
}

void time_row(const Session& session, const OpRow& row) {
    std::optional<test::Sizes> cached_large_sizes;
    for (const CaseLabel& label : std::vector<CaseLabel>{{"op", row.name, "tiny", f32},
                                                         {"op", row.name, "tiny", f64},
                                                         {"op", row.name, "large", f32},
                                                         {"op", row.name, "large", f64},
                                                         {"op", row.name, "large", f32, "transposed"},
                                                         {"op", row.name, "large", f32, "broadcast"}}) {
        if (!session.is_selected(label)) continue;
        const bool is_tiny = label.size == "tiny";
        if (!is_tiny && !cached_large_sizes) cached_large_sizes = find_large_sizes(row);
        const test::Sizes sizes = is_tiny ? test::small_sizes : cached_large_sizes.value_or(test::large_sizes);
        const Tensors inputs = apply_layout(row, row.sample(sizes, label.dtype), label.layout);
        if (!inputs.empty()) session.time_function(label, {row.function, inputs, row.has_gradient ? inputs.size() : 0});
    }
}

}  // namespace

void time_ops(const Session& session) {
    for (const OpRow& row : test::op_table()) {
        // The "update" rows construct an optimizer on each call; time_optimizers() times the steps alone.
        if (row.get_function_name() != "update") time_row(session, row);
    }
    for (const OpRow& row : make_axis_rows()) time_row(session, row);
}

}  // namespace wide
