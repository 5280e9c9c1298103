#pragma once

#include <xgrad/autodiff/ir/tensor.hpp>
#include <xgrad/autodiff/runtime/device.hpp>

#include <string>

namespace xg {

class Operand;

struct VariableOptions {
    /// False for state that optimizers must not update, such as running statistics.
    bool trainable = true;
};

namespace detail {
struct VariableCell {
    ReferenceCount references{};
    Ref<Node> value;
    TensorId id;
    bool trainable;
};
void destroy(VariableCell* cell) noexcept;
}  // namespace detail

/// A mutable cell that holds a Tensor, such as a parameter. Copies share the cell, which is how weights are tied.
class Variable {
public:
    /// An undefined Variable, such as the bias of a layer that has none.
    Variable() = default;
    /// A new cell. It can be trainable only if `initial` is f32 or f64.
    explicit Variable(const Tensor& initial, VariableOptions options = {});

    /// The current value. Under an open tape, the read contributes to the Variable's gradient.
    Tensor value() const;
    operator Tensor() const { return value(); }

    /// Sets a value of the same shape, converted to the Variable's dtype and device; a number fills every element.
    /// No gradient flows through the assignment.
    void assign(const Operand& value) const;
    /// Converts the value to `dtype`.
    void convert(DType dtype) const;
    /// Moves the value to `device`. An optimizer moves its state at its next step.
    void move_to(Device device) const;

    bool defined() const { return static_cast<bool>(cell_); }
    bool trainable() const { return cell().trainable; }
    Shape shape() const { return read_node()->layout.shape; }
    Index numel() const { return read_node()->layout.element_count; }
    DType dtype() const { return read_node()->layout.dtype; }
    Device device() const { return read_node()->layout.device; }
    /// Whether both share one cell. `==` compares values.
    bool is(const Variable& other) const { return cell_.get() == other.cell_.get(); }

    // Engine internals. A `VariableOverrideScope` can redirect the source id, reads and writes.
    detail::TensorId id() const { return cell().id; }
    /// The id to which tapes attribute reads.
    detail::TensorId get_source_id() const;
    const detail::Ref<detail::Node>& read_node() const;
    /// The destination of an assignment. A compiled call that runs out of memory rolls back what is written there.
    detail::Ref<detail::Node>& write_node() const;
    detail::VariableCell& cell() const {
        if (!cell_) fail_undefined();
        return *cell_;
    }

private:
    [[noreturn]] static void fail_undefined();

    detail::Ref<detail::VariableCell> cell_;
};

/// Variables with their paths in a module, such as "hidden.weight".
using NamedVariables = std::vector<std::pair<std::string, Variable>>;

/// A Tensor or a Variable.
template <class T>
concept TensorLike = std::same_as<std::remove_cvref_t<T>, Tensor> || std::same_as<std::remove_cvref_t<T>, Variable>;

/// A function parameter that accepts a Tensor, a Variable or a C++ number. Don't store one: it refers to its Tensor.
class Operand {
public:
    Operand(const Tensor& tensor) : tensor_(&tensor), dtype_(tensor.dtype()) {}
    Operand(const Variable& variable)
        : variable_value_(variable.value()), tensor_(&variable_value_), dtype_(variable_value_.dtype()) {}
    template <Number T>
    Operand(T number) : dtype_(dtype_of<T>), real_(static_cast<double>(number)) {
        if constexpr (std::integral<T>) integer_ = static_cast<Index>(number);
    }
    Operand(const Operand&) = delete;
    Operand& operator=(const Operand&) = delete;

    /// Null for a number.
    const Tensor* tensor() const { return tensor_; }
    DType dtype() const { return dtype_; }
    /// The value of a number.
    double number() const { return real_; }
    /// A tensor of `dtype`. A number gives rank 0.
    Tensor to(DType dtype) const;

private:
    Tensor variable_value_;
    const Tensor* tensor_ = nullptr;
    DType dtype_;
    double real_ = 0;
    Index integer_ = 0;
};

}  // namespace xg
