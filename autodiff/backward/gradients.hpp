#pragma once

#include <xgrad/autodiff/runtime/variable.hpp>

namespace xg {

/// Gradients keyed by Variable. A Variable that the loss does not depend on has no entry.
class Gradients {
public:
    struct Entry {
        Variable variable;
        Tensor gradient;
    };

    std::size_t size() const { return entries_.size(); }
    bool empty() const { return entries_.empty(); }
    auto begin() const { return entries_.begin(); }
    auto end() const { return entries_.end(); }

    /// Returns null if `variable` has no entry. The search starts at index `hint`, which makes in-order lookups O(1).
    const Tensor* find(const Variable& variable, std::size_t hint = 0) const;
    bool contains(const Variable& variable) const { return find(variable) != nullptr; }
    /// Throws if `variable` has no entry.
    const Tensor& at(const Variable& variable) const;
    const Tensor& operator[](const Variable& variable) const { return at(variable); }

    /// Adds or replaces a gradient, converted to the Variable's dtype.
    void set(const Variable& variable, const Tensor& gradient);

    /// Accumulates the gradients of each Variable. A missing entry counts as zero.
    Gradients& operator+=(const Gradients& other);
    /// Scales by a number or a rank-0 tensor.
    Gradients& operator*=(const Operand& factor);
    Gradients& operator/=(const Operand& divisor);

    friend Gradients operator+(Gradients a, const Gradients& b) { return std::move(a += b); }
    friend Gradients operator*(Gradients gradients, const Operand& factor) { return std::move(gradients *= factor); }
    friend Gradients operator*(const Operand& factor, Gradients gradients) { return std::move(gradients *= factor); }
    friend Gradients operator/(Gradients gradients, const Operand& divisor) { return std::move(gradients /= divisor); }

private:
    friend class Tape;

    /// Returns `size()` if `variable` has no entry.
    std::size_t find_index(const Variable& variable, std::size_t hint) const;
    Gradients& scale(Tensor (*op)(const Operand&, const Operand&), const Operand& factor);

    detail::PoolVector<Entry> entries_;
};

}  // namespace xg
