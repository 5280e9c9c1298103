#pragma once

#include <xgrad/autodiff/ir/instruction.hpp>

namespace xg::detail {

/// Is notified of each instruction that its thread runs during its lifetime. Meanwhile `compile` defers nothing.
class Observer {
public:
    Observer(const Observer&) = delete;
    Observer& operator=(const Observer&) = delete;

    virtual void on_instruction(Op op, std::span<const Node* const> inputs, const Node& result, double seconds) = 0;
    Observer* outer() const { return outer_; }

protected:
    Observer();
    ~Observer();

private:
    Observer* outer_;
};

}  // namespace xg::detail
