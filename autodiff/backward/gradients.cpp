#include <xgrad/autodiff/backward/gradients.hpp>
#include <xgrad/autodiff/ops/elementwise.hpp>
#include <xgrad/autodiff/support/error.hpp>

namespace xg {

using detail::fail;

std::size_t Gradients::find_index(const Variable& variable, std::size_t hint) const {
    hint = std::min(hint, size());
    for (std::size_t index = hint; index < size(); ++index) {
        if (entries_[index].variable.is(variable)) return index;
    }
    for (std::size_t index = 0; index < hint; ++index) {
        if (entries_[index].variable.is(variable)) return index;
    }
    return size();
}

const Tensor* Gradients::find(const Variable& variable, std::size_t hint) const {
    const std::size_t index = find_index(variable, hint);
    return index < size() ? &entries_[index].gradient : nullptr;
}

const Tensor& Gradients::at(const Variable& variable) const {
    const Tensor* gradient = find(variable);
    if (gradient == nullptr) fail("Gradients", "there is no gradient for this Variable of shape ", variable.shape());
    return *gradient;
}

void Gradients::set(const Variable& variable, const Tensor& gradient) {
    if (gradient.shape() != variable.shape()) {
        fail("Gradients", "the Variable has shape ", variable.shape(), " but the gradient has shape ",
             gradient.shape());
    }
    Entry entry{variable, Operand(gradient).to(variable.dtype())};
    if (const std::size_t index = find_index(variable, 0); index < size()) {
        entries_[index] = std::move(entry);
    } else {
        entries_.push_back(std::move(entry));
    }
}

Gradients& Gradients::operator+=(const Gradients& other) {
    std::size_t index = 0;
    for (const Entry& entry : other) {
        index = find_index(entry.variable, index);
        if (index < size()) {
            entries_[index].gradient += entry.gradient;
        } else {
            entries_.push_back(entry);
        }
    }
    return *this;
}

Gradients& Gradients::scale(Tensor (*op)(const Operand&, const Operand&), const Operand& factor) {
    if (factor.tensor() != nullptr && factor.tensor()->dim() != 0) {
        fail("Gradients", "the scale factor must be a number or a rank-0 tensor, but has shape ",
             factor.tensor()->shape());
    }
    // `factor` may refer to one of the entries, which the loop overwrites.
    const Tensor factor_copy = factor.tensor() != nullptr ? *factor.tensor() : Tensor();
    for (Entry& entry : entries_) {
        const DType dtype = entry.gradient.dtype();
        entry.gradient = op(entry.gradient, factor_copy.defined() ? Operand(factor_copy).to(dtype) : factor.to(dtype));
    }
    return *this;
}

Gradients& Gradients::operator*=(const Operand& factor) { return scale(mul, factor); }
Gradients& Gradients::operator/=(const Operand& divisor) { return scale(div, divisor); }

}  // namespace xg
