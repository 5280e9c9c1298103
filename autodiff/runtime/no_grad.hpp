// The two ways to stop gradients.
#pragma once

#include <xgrad/autodiff/ir/tensor.hpp>

namespace xg {

/// A no-grad scope: the tapes that are open when it starts record nothing until it ends.
class Pause {
public:
    [[nodiscard]] Pause();
    Pause(const Pause&) = delete;
    Pause& operator=(const Pause&) = delete;
    ~Pause();

private:
    detail::TensorId previous_;
};

/// The values of `x`, as a constant through which no gradient flows.
Tensor detach(const Tensor& x);

namespace detail {
/// Hides the library's own ops from the tapes. Unlike `Pause`, it doesn't make constants of the values that other
/// threads compute in the meantime.
class LocalPause {
public:
    [[nodiscard]] LocalPause();
    LocalPause(const LocalPause&) = delete;
    LocalPause& operator=(const LocalPause&) = delete;
    ~LocalPause();

private:
    TensorId previous_;
};
}  // namespace detail

}  // namespace xg
