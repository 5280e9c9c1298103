// Reading and writing a Variable's cell. The members that apply ops are in ops/conversion.cpp.
#include <xgrad/autodiff/backend/backend.hpp>
#include <xgrad/autodiff/runtime/hooks.hpp>
#include <xgrad/autodiff/runtime/variable_override.hpp>
#include <xgrad/autodiff/support/error.hpp>

namespace xg {

using detail::fail;
using detail::get_context;
using detail::Node;
using detail::Ref;

void detail::destroy(VariableCell* cell) noexcept {
    cell->~VariableCell();
    deallocate(cell, sizeof(VariableCell));
}

Variable::Variable(const Tensor& initial, VariableOptions options) {
    Ref<Node> value = initial.node_ref();
    cell_ = Ref<detail::VariableCell>(new (detail::allocate(sizeof(detail::VariableCell))) detail::VariableCell{
        .value = std::move(value),
        .id = detail::make_tensor_id(),
        .trainable = options.trainable && is_floating(initial.dtype()),
    });
}

const Ref<Node>& Variable::read_node() const {
    detail::VariableOverrideScope* const scope = get_context().variable_override;
    return scope != nullptr ? scope->read(*this) : cell().value;
}

Ref<Node>& Variable::write_node() const {
    if (detail::is_freezing())
        fail("freeze", "the function assigns to a Variable of shape ", shape(), "; is the model in eval mode?");
    detail::VariableOverrideScope* const scope = get_context().variable_override;
    Ref<Node>& destination = scope != nullptr ? scope->write(*this) : cell().value;
    if (detail::is_deferring() && &destination == &cell_->value) append_variable_write(*get_context().trace, cell_);
    return destination;
}

detail::TensorId Variable::get_source_id() const {
    const detail::VariableOverrideScope* const scope = get_context().variable_override;
    return scope != nullptr ? scope->get_source_id(*this) : id();
}

Tensor Variable::value() const {
    Tensor result(read_node(), detail::make_tensor_id());
    if (detail::is_recording()) detail::record_variable_read(get_source_id(), result);
    return result;
}

void Variable::fail_undefined() { fail("Variable", "this Variable is undefined: it was never set, or was moved from"); }

Tensor Operand::to(DType dtype) const {
    if (tensor_ != nullptr) return dtype == dtype_ ? *tensor_ : tensor_->to(dtype);
    if (dtype == i64 && is_floating(dtype_)) return to(f64).to(i64);
    detail::hash_scalar(real_);
    Ref<Node> node = detail::make_node(Shape(), dtype);
    detail::allocate_elements(*node);
    visit_element_type(dtype, [&]<class T>(T) {
        *reinterpret_cast<T*>(node->data) = is_floating(dtype_) ? static_cast<T>(real_) : static_cast<T>(integer_);
    });
    return {std::move(node), detail::make_tensor_id()};
}

}  // namespace xg
