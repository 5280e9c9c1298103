#include <xgrad/autodiff/ops/host.hpp>
#include <xgrad/autodiff/ops/shape.hpp>
#include <xgrad/autodiff/runtime/dispatch.hpp>
#include <xgrad/autodiff/runtime/no_grad.hpp>
#include <xgrad/autodiff/runtime/transfer.hpp>

namespace xg {

using detail::fail;

/// Checks that a nested initializer list is rectangular, and collects its shape, dtype and values.
class NestedReader {
public:
    explicit NestedReader(const Nested& root) {
        for (const Nested* level = &root; level->is_list_; level = level->items_.data()) {
            shape_.push_back(std::ssize(level->items_));
            if (level->items_.empty()) break;
        }
        collect_leaves(root, 0);
    }

    DType dtype() const { return leaves_.empty() ? f32 : dtype_; }

    Tensor make_tensor(DType dtype) const {
        // `Tensor::to` defines the result for floats outside the range of i64, where `static_cast` is undefined.
        if (dtype == i64 && is_floating(dtype_)) return make_tensor(f64).to(i64);
        return visit_element_type(dtype, [&]<class T>(T) {
            return generate<T>(shape_, [&](std::span<T> out) {
                std::ranges::transform(leaves_, out.begin(), [](const Nested* leaf) {
                    return is_floating(leaf->dtype_) ? static_cast<T>(leaf->real_) : static_cast<T>(leaf->integer_);
                });
            });
        });
    }

private:
    void collect_leaves(const Nested& level, int depth) {
        const bool expects_list = depth < shape_.size();
        if (level.is_list_ != expects_list || (expects_list && std::ssize(level.items_) != shape_[depth])) {
            fail("tensor", "the nested list is ragged at depth ", depth, ": its first items imply shape ", shape_);
        }
        for (const Nested& item : level.items_) collect_leaves(item, depth + 1);
        if (level.is_list_) return;
        dtype_ = promote_types(dtype_, level.dtype_);
        detail::hash_scalar(level.real_);
        leaves_.push_back(&level);
    }

    Shape shape_;
    DType dtype_ = boolean;
    detail::PoolVector<const Nested*> leaves_;
};

Tensor tensor(const Nested& values) {
    const NestedReader reader(values);
    return detail::move_to_default_device(reader.make_tensor(reader.dtype()));
}

Tensor tensor(const Nested& values, DType dtype) {
    return detail::move_to_default_device(NestedReader(values).make_tensor(dtype));
}

Tensor detail::move_to_default_device(Tensor x) {
    return get_context().device == Device::cpu || x.device() != Device::cpu ? std::move(x)
                                                                            : copy_to_device(x, get_context().device);
}

Tensor detail::make_uninitialized(const Shape& shape, DType dtype) {
    check_shape("tensor", shape);
    Ref<Node> node = make_node(shape, dtype);
    allocate_elements(*node);
    return {std::move(node), make_tensor_id()};
}

Tensor detail::adopt_buffer(const Shape& shape, DType dtype, void* elements, std::shared_ptr<void> owner) {
    Ref<Node> node = make_node(shape, dtype);
    node->storage = make_external_storage();
    node->storage->owner = std::move(owner);
    node->data = static_cast<std::byte*>(elements);
    Tensor result(std::move(node), make_tensor_id());
    register_host_data(result);
    return result;
}

void detail::register_host_data(const Tensor& x) {
    const ExecutionContext& context = get_context();
    if (context.host_tensor_ids != nullptr && is_floating(x.dtype())) context.host_tensor_ids->push_back(x.id());
    if (!context.hashes_host_data) return;
    const std::string_view bytes(reinterpret_cast<const char*>(x.node().data),
                                 static_cast<std::size_t>(x.node().layout.bytes()));
    thread_state.scalar_hash = hash_combine(thread_state.scalar_hash, std::hash<std::string_view>()(bytes));
}

Tensor detail::make_host_readable(std::string_view function_name, const Tensor& tensor, DType dtype) {
    if (tensor.dtype() != dtype) {
        fail(function_name, "the requested element type is ", dtype, ", but the tensor of shape ", tensor.shape(),
             " is ", tensor.dtype());
    }
    const LocalPause no_grad;
    return read_host_data(function_name, contiguous(tensor));
}

}  // namespace xg
