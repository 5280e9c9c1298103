#include <xgrad/autodiff/ops/shape.hpp>
#include <xgrad/autodiff/primitives/view.hpp>
#include <xgrad/autodiff/runtime/auto_fusion.hpp>
#include <xgrad/autodiff/runtime/device.hpp>
#include <xgrad/autodiff/runtime/memory_order.hpp>

#include <algorithm>
#include <numeric>

namespace xg {

using namespace primitives;

namespace {

/// Larger than any valid size, but small enough to negate and add without overflow.
constexpr Index max_offset = Index{1} << 60;

/// Replaces a -1 in `sizes` so that their product is `count`. Returns whether the product equals `count`.
bool infer_size(std::string_view function_name, Shape& sizes, Index count) {
    Index* const inferred = std::ranges::find(sizes, -1);
    if (inferred != sizes.end()) *inferred = 1;
    if (std::ranges::any_of(sizes, [](Index size) { return size < 0; })) return false;
    check_shape(function_name, sizes);
    if (inferred != sizes.end()) {
        if (sizes.numel() == 0) return false;
        *inferred = count / sizes.numel();
    }
    return sizes.numel() == count;
}

void check_axis_index(std::string_view function_name, const Shape& shape, int axis, Index index) {
    if (index < -shape[axis] || index >= shape[axis]) {
        fail(function_name, "index ", index, " is out of range for axis ", axis, " of shape ", shape);
    }
}

void check_subscripts(const Shape& shape, std::initializer_list<Subscript> subscripts) {
    int axis = 0;
    for (const Subscript& subscript : subscripts) {
        if (subscript.kind == Subscript::new_axis) continue;
        if (axis == shape.size()) fail("slice", "got more subscripts than the axes of x, which has shape ", shape);
        if (subscript.kind == Subscript::position) check_axis_index("slice", shape, axis, subscript.start.value_or(0));
        if (subscript.step == 0) fail("slice", "the step along axis ", axis, " of shape ", shape, " is zero");
        ++axis;
    }
}

Tensor select_index(const Tensor& x, int axis, Index index) {
    const Index size = x.shape()[axis];
    return Reshape::apply(Slice::apply(x, axis, index < 0 ? index + size : index, 1, 1), x.shape().without_axis(axis));
}

/// Slices by Python's rules: negative bounds count from the end, and out-of-range bounds are clamped.
Tensor slice_range(const Tensor& x, int axis, const Subscript& range) {
    const Index size = x.shape()[axis];
    const Index step = std::clamp(range.step, -size - 1, size + 1);
    const Index min_bound = step > 0 ? 0 : -1;
    const Index max_bound = min_bound + size;
    const auto resolve_bound = [&](std::optional<Index> bound, Index default_bound) {
        return bound ? std::clamp(*bound < 0 ? *bound + size : *bound, min_bound, max_bound) : default_bound;
    };
    const Index start = resolve_bound(range.start, step > 0 ? min_bound : max_bound);
    const Index stop = resolve_bound(range.stop, step > 0 ? max_bound : min_bound);
    const Index length = (stop - start + step + (step > 0 ? -1 : 1)) / step;
    return Slice::apply(x, axis, start, step, std::max<Index>(length, 0));
}

/// For each row of the last two axes of `x`, the column index of the diagonal. The shape is (row_count, 1).
Tensor compute_diagonal_columns(std::string_view function_name, const Tensor& x, Index diagonal) {
    if (x.dim() < 2) fail(function_name, "x must have rank 2 or more, but has shape ", x.shape());
    return unsqueeze(arange(x.size(-2)) + std::clamp(diagonal, -max_offset, max_offset), 1);
}

}  // namespace

Tensor reshape(const Tensor& x, const Shape& shape) {
    Shape sizes = shape;
    if (!infer_size("reshape", sizes, x.numel()))
        fail("reshape", "cannot reshape x of shape ", x.shape(), " to ", shape);
    return Reshape::apply(x, sizes);
}

Tensor flatten(const Tensor& x, Index start_dim, Index end_dim) {
    const Shape shape = x.dim() == 0 ? Shape{1} : x.shape();
    const int first = normalize_axis("flatten", start_dim, shape);
    const int last = normalize_axis("flatten", end_dim, shape) + 1;
    if (first >= last)
        fail("flatten", "start_dim ", start_dim, " is after end_dim ", end_dim, " for x of shape ", shape);
    return Reshape::apply(
        x, shape.part(0, first).concat({shape.numel(first, last)}).concat(shape.part(last, shape.size())));
}

Tensor unflatten(const Tensor& x, Index dim, const Shape& sizes) {
    const Shape& shape = x.shape();
    const int axis = normalize_axis("unflatten", dim, shape);
    Shape inferred_sizes = sizes;
    if (sizes.empty() || shape.empty() || !infer_size("unflatten", inferred_sizes, shape[axis]))
        fail("unflatten", "cannot split dim ", dim, " of shape ", shape, " into sizes ", sizes);
    return reshape(x, shape.part(0, axis).concat(inferred_sizes).concat(shape.part(axis + 1, shape.size())));
}

Tensor squeeze(const Tensor& x, const Dims& dims) {
    const unsigned mask = dims.mask("squeeze", x.shape());
    Shape shape;
    for (int axis = 0; axis < x.dim(); ++axis) {
        if (x.shape()[axis] != 1 || !has_axis(mask, axis)) shape.push_back(x.shape()[axis]);
    }
    return Reshape::apply(x, shape);
}

Tensor unsqueeze(const Tensor& x, Index dim) {
    return Reshape::apply(x, x.shape().with_new_axis(normalize_axis("unsqueeze", dim, x.shape(), 1), 1));
}

Tensor transpose(const Tensor& x, Index dim0, Index dim1) {
    const int extra_axis_count = x.dim() == 0 ? 1 : 0;
    Shape order = x.shape();
    std::iota(order.begin(), order.end(), 0);
    std::swap(order[normalize_axis("transpose", dim0, x.shape(), extra_axis_count)],
              order[normalize_axis("transpose", dim1, x.shape(), extra_axis_count)]);
    return Permute::apply(x, order);
}

Tensor transpose(const Tensor& x) {
    if (x.dim() > 2) fail("transpose", "dim0 and dim1 are required above rank 2, and x has shape ", x.shape());
    return transpose(x, 0, -1);
}

Tensor permute(const Tensor& x, const Shape& dims) {
    if (dims.size() != x.dim())
        fail("permute", "dims ", dims, " must list every axis of x, which has shape ", x.shape());
    Dims(dims).mask("permute", x.shape());
    Shape order;
    for (const Index axis : dims) order.push_back(normalize_axis("permute", axis, x.shape()));
    return Permute::apply(x, order);
}

Tensor broadcast_to(const Tensor& x, const Shape& shape) {
    const int added_axis_count = shape.size() - x.dim();
    Shape sizes = shape;
    bool is_broadcastable = added_axis_count >= 0;
    for (int axis = 0; is_broadcastable && axis < x.dim(); ++axis) {
        Index& size = sizes[added_axis_count + axis];
        if (size == -1) size = x.shape()[axis];
        is_broadcastable = x.shape()[axis] == size || x.shape()[axis] == 1;
    }
    check_shape("broadcast_to", sizes);
    if (!is_broadcastable) fail("broadcast_to", "shape ", x.shape(), " does not broadcast to ", shape);
    return Broadcast::apply(x, sizes);
}

Tensor contiguous(const Tensor& x) { return x.node().layout.contiguous ? pass_through(x) : Copy::apply(x, x.dtype()); }

Tensor narrow(const Tensor& x, Index dim, Index start, Index length) {
    const int axis = normalize_axis("narrow", dim, x.shape());
    const Index size = x.shape()[axis];
    const Index first = start < 0 ? start + size : start;
    if (first < 0 || length < 0 || length > size - first) {
        fail("narrow", "start ", start, " and length ", length, " are out of range for dim ", dim, " of shape ",
             x.shape());
    }
    return Slice::apply(x, axis, first, 1, length);
}

Tensor select(const Tensor& x, Index dim, Index index) {
    const int axis = normalize_axis("select", dim, x.shape());
    check_axis_index("select", x.shape(), axis, index);
    return select_index(x, axis, index);
}

Tensor flip(const Tensor& x, const Dims& dims) {
    const unsigned mask = dims.mask("flip", x.shape());
    Tensor result = pass_through(x);
    for (int axis = 0; axis < x.dim(); ++axis) {
        if (has_axis(mask, axis)) result = slice_range(result, axis, {.step = -1});
    }
    return result;
}

Tensor detail::slice(const Tensor& x, std::initializer_list<Subscript> subscripts) {
    check_subscripts(x.shape(), subscripts);
    Tensor result = pass_through(x);
    int axis = 0;
    for (const Subscript& subscript : subscripts) {
        if (subscript.kind == Subscript::position) {
            result = select_index(result, axis, subscript.start.value_or(0));
        } else if (subscript.kind == Subscript::new_axis) {
            result = unsqueeze(result, axis++);
        } else {
            if (subscript.start || subscript.stop || subscript.step != 1) result = slice_range(result, axis, subscript);
            ++axis;
        }
    }
    return result;
}

std::vector<Tensor> split(const Tensor& x, Index size, Index dim) {
    const Index length = x.shape()[normalize_axis("split", dim, x.shape())];
    if (size <= 0) fail("split", "size must be positive, but is ", size, " for dim ", dim, " of shape ", x.shape());
    std::vector<Index> sizes(static_cast<std::size_t>(length / size), size);
    if (length % size != 0 || length == 0) sizes.push_back(length % size);
    return split(x, sizes, dim);
}

std::vector<Tensor> split(const Tensor& x, const std::vector<Index>& sizes, Index dim) {
    const int axis = normalize_axis("split", dim, x.shape());
    const Index length = x.shape()[axis];
    if (!std::ranges::all_of(sizes, [&](Index size) { return size >= 0 && size <= length; }) ||
        std::accumulate(sizes.begin(), sizes.end(), Index{0}) != length) {
        fail("split", "sizes must be non-negative and sum to ", length, ", the size of dim ", dim, " of shape ",
             x.shape());
    }
    std::vector<Tensor> chunks;
    chunks.reserve(sizes.size());
    Index start = 0;
    for (const Index size : sizes) chunks.push_back(Slice::apply(x, axis, std::exchange(start, start + size), 1, size));
    return chunks;
}

std::vector<Tensor> split(const Tensor& x, std::initializer_list<Index> sizes, Index dim) {
    return split(x, std::vector(sizes), dim);
}

Tensor cat(const std::vector<Tensor>& tensors, Index dim) {
    if (tensors.empty()) fail("cat", "tensors must not be empty");
    DType dtype = boolean;
    for (const Tensor& tensor : tensors) dtype = promote_types(dtype, tensor.dtype());
    // As in PyTorch, a tensor of shape (0) is compatible with any shape, so it can be the start of an accumulation.
    const auto is_empty_vector = [](const Tensor& tensor) { return tensor.dim() == 1 && tensor.numel() == 0; };
    const auto reference = std::ranges::find_if_not(tensors, is_empty_vector);
    const Shape& shape = (reference != tensors.end() ? *reference : tensors.front()).shape();
    const int axis = normalize_axis("cat", dim, shape);
    PoolVector<Tensor> converted;
    PoolVector<const Tensor*> parts;
    converted.reserve(tensors.size());
    for (const Tensor& tensor : tensors) {
        Tensor& part = converted.emplace_back(Operand(tensor).to(dtype));
        if (shape.size() > 1 && is_empty_vector(part)) part = reshape(part, shape.with(axis, 0));
        parts.push_back(&part);
    }
    return Cat::apply(parts, axis);
}

Tensor stack(const std::vector<Tensor>& tensors, Index dim) {
    if (tensors.empty()) fail("stack", "tensors must not be empty");
    const Shape& shape = tensors.front().shape();
    const int axis = normalize_axis("stack", dim, shape, 1);
    std::vector<Tensor> unsqueezed;
    unsqueezed.reserve(tensors.size());
    for (const Tensor& tensor : tensors) {
        if (tensor.shape() != shape)
            fail("stack", "tensors must have equal shapes, but got ", shape, " and ", tensor.shape());
        unsqueezed.push_back(unsqueeze(tensor, axis));
    }
    return cat(unsqueezed, axis);
}

Tensor pad(const Tensor& x, const std::vector<Index>& amounts, PadOptions options) {
    if (amounts.size() % 2 != 0 || std::ssize(amounts) > Index{2} * x.dim()) {
        fail("pad", "amounts must have two values per padded axis of shape ", x.shape(), ", but has ", amounts.size());
    }
    Tensor result = pass_through(x);
    for (std::size_t pair = 0; 2 * pair < amounts.size(); ++pair) {
        const int axis = x.dim() - 1 - static_cast<int>(pair);
        const Index before = std::clamp(amounts[2 * pair], -max_offset, max_offset);
        const Index after = std::clamp(amounts[2 * pair + 1], -max_offset, max_offset);
        const Index cropped_size = x.shape()[axis] + std::min<Index>(before, 0) + std::min<Index>(after, 0);
        if (cropped_size < 0)
            fail("pad", "amounts (", before, ", ", after, ") crop more than the size of axis ", axis, " of shape ",
                 x.shape());
        check_shape("pad", result.shape().with(axis, x.shape()[axis] + before + after));
        result = Slice::apply(result, axis, std::max<Index>(-before, 0), 1, cropped_size);
        const auto make_padding = [&](Index amount) {
            // A host scalar, which every device takes as a kernel argument.
            return broadcast_to(Operand(options.value).to(x.dtype()),
                                result.shape().with(axis, std::max<Index>(amount, 0)));
        };
        if (before > 0 || after > 0) result = cat({make_padding(before), result, make_padding(after)}, axis);
    }
    return result;
}

Tensor diag(const Tensor& x, Index diagonal) {
    if (x.dim() != 1 && x.dim() != 2) fail("diag", "x must have rank 1 or 2, but has shape ", x.shape());
    diagonal = std::clamp(diagonal, -max_offset, max_offset);
    if (x.dim() == 2 && MemoryOrder::find(x)) return diag(transpose(x), -diagonal);
    const Index first_row = std::max<Index>(-diagonal, 0);
    const Index first_column = std::max<Index>(diagonal, 0);
    if (x.dim() == 1) {
        const Index matrix_size = x.numel() + first_row + first_column;
        check_shape("diag", {matrix_size, matrix_size});
        return reshape(SliceBackward::apply(x, {0, first_row * matrix_size + first_column, matrix_size + 1},
                                            matrix_size * matrix_size),
                       {matrix_size, matrix_size});
    }
    const Index length = std::min(x.size(0) - first_row, x.size(1) - first_column);
    if (length <= 0) return Slice::apply(flatten(x), 0, 0, 1, 0);
    return Slice::apply(flatten(x), 0, first_row * x.size(1) + first_column, x.size(1) + 1, length);
}

Tensor tril(const Tensor& x, Index diagonal) {
    const DeviceScope device_scope(x.device());
    const Tensor last = compute_diagonal_columns("tril", x, diagonal);
    return run_fused(x.numel(), [&] { return where(arange(x.size(-1)) <= last, x, false); });
}

Tensor triu(const Tensor& x, Index diagonal) {
    const DeviceScope device_scope(x.device());
    const Tensor first = compute_diagonal_columns("triu", x, diagonal);
    return run_fused(x.numel(), [&] { return where(arange(x.size(-1)) >= first, x, false); });
}

}  // namespace xg
