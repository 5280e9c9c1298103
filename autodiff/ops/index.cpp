#include <xgrad/autodiff/ops/index.hpp>
#include <xgrad/autodiff/primitives/indexing.hpp>
#include <xgrad/autodiff/runtime/auto_fusion.hpp>
#include <xgrad/autodiff/runtime/device.hpp>
#include <xgrad/autodiff/runtime/transfer.hpp>
#include <xgrad/autodiff/runtime/value_checks.hpp>

#include <limits>

namespace xg {

using namespace primitives;

namespace {

/// Throws unless `index` has the rank of `x`, and is no larger on any axis but `exempt_axis`. `name` labels `x`.
void check_index_shape(std::string_view function_name, const Tensor& index, std::string_view name, const Tensor& x,
                       int exempt_axis) {
    bool is_valid = index.dim() == x.dim();
    for (int axis = 0; is_valid && axis < x.dim(); ++axis)
        is_valid = axis == exempt_axis || index.shape()[axis] <= x.shape()[axis];
    if (!is_valid)
        fail(function_name, "index of shape ", index.shape(), " must have the rank of ", name, ", of shape ", x.shape(),
             ", and be no larger", exempt_axis >= 0 ? " except along dim" : "");
}

}  // namespace

void check_indices(std::string_view function_name, std::string_view index_name, const Tensor& index, Index size) {
    if (index.dtype() != i64)
        fail(function_name, "the ", index_name, " tensor of shape ", index.shape(), " must be i64, but is ",
             index.dtype());
    if (const Index bound = index.node().index_bound; bound != 0 && bound <= size) return;
    if (is_freezing() && defer_index_check(*get_context().trace, function_name, index_name, index.node(), size)) {
        index.node().index_bound = size;
        return;
    }
    const Tensor host_index = materialize(function_name, index);
    check_index_range(function_name, index_name, make_array_view(host_index.node()), size);
}

Tensor gather(const Tensor& x, Index dim, const Tensor& index) {
    if (x.dim() == 0 && index.dim() == 0) return squeeze(gather(flatten(x), dim, flatten(index)));
    const int axis = normalize_axis("gather", dim, x.shape());
    check_index_shape("gather", index, "x", x, axis);
    check_indices("gather", "index", index, x.shape()[axis]);
    return Gather::apply(x, axis, index);
}

Tensor index_select(const Tensor& x, Index dim, const Tensor& index) {
    if (x.dim() == 0 && index.numel() == 1) return squeeze(index_select(flatten(x), dim, index));
    const int axis = normalize_axis("index_select", dim, x.shape());
    if (index.dim() > 1) fail("index_select", "index must have rank 0 or 1, but has shape ", index.shape());
    check_indices("index_select", "index", index, x.shape()[axis]);
    Shape index_shape = x.shape();
    std::ranges::fill(index_shape, 1);
    const Tensor reshaped_index =
        reshape(x.device() > index.device() ? index.to(x.device()) : index, index_shape.with(axis, index.numel()));
    return Gather::apply(x, axis, broadcast_to(reshaped_index, x.shape().with(axis, index.numel())));
}

Tensor scatter_add(const Tensor& x, Index dim, const Tensor& index, const Tensor& source) {
    if (x.dim() == 0 && index.dim() == 0 && source.dim() == 0) {
        return squeeze(scatter_add(flatten(x), dim, flatten(index), flatten(source)));
    }
    const int axis = normalize_axis("scatter_add", dim, x.shape());
    check_index_shape("scatter_add", index, "x", x, axis);
    check_index_shape("scatter_add", index, "source", source, -1);
    check_indices("scatter_add", "index", index, x.shape()[axis]);
    Tensor cropped_source = Operand(source).to(promote_types(x.dtype(), source.dtype()));
    for (int source_axis = 0; source_axis < index.dim(); ++source_axis) {
        if (cropped_source.size(source_axis) > index.size(source_axis))
            cropped_source = narrow(cropped_source, source_axis, 0, index.size(source_axis));
    }
    return x + ScatterAdd::apply(cropped_source, axis, index, x.shape());
}

Tensor one_hot(const Tensor& labels, Index num_classes) {
    if (num_classes == -1 && labels.numel() > 0) {
        num_classes =
            std::clamp<Index>(amax(labels).to(i64).item<Index>(), 0, std::numeric_limits<Index>::max() - 1) + 1;
    }
    if (num_classes < 1)
        fail("one_hot", "num_classes must be positive, or -1 with non-empty labels, but is ", num_classes,
             " for labels of shape ", labels.shape());
    check_shape("one_hot", labels.shape().concat({num_classes}));
    check_indices("one_hot", "label", labels, num_classes);
    const DeviceScope device_scope(labels.device());
    return run_fused(labels.numel() * num_classes,
                     [&] { return (unsqueeze(labels, -1) == arange(num_classes)).to(i64); });
}

}  // namespace xg
