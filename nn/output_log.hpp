#pragma once

#include <xgrad/nn/module.hpp>

#include <deque>
#include <map>
#include <utility>

namespace xg::detail {

/// RAII scope that records the output shape of each layer call on this thread.
class OutputLog {
public:
    OutputLog() : outer_(std::exchange(current, this)) {}
    OutputLog(const OutputLog&) = delete;
    OutputLog& operator=(const OutputLog&) = delete;
    ~OutputLog() { current = outer_; }

    static inline thread_local OutputLog* current = nullptr;
    /// Each layer's output shapes, in call order.
    std::map<const nn::Module*, std::deque<Shape>> shapes;

private:
    OutputLog* outer_;
};

}  // namespace xg::detail
