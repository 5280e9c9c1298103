// Mixed precision: trading the accuracy of matmuls and convolutions for speed.
#pragma once

#include <xgrad/autodiff/ir/device.hpp>

namespace xg {

/// How matmuls and convolutions treat f32 operands.
enum class Precision : std::uint8_t {
    f32,   ///< operands are used as they are
    bf16,  ///< operands are rounded to bfloat16's 8 significant bits, and products are accumulated in f32
};

/// Within its scope, this thread's matmuls and convolutions use `precision`. So do their gradients, whenever those are
/// computed. Tensors keep their dtype, and f64 is never rounded.
class PrecisionScope {
public:
    [[nodiscard]] explicit PrecisionScope(Precision precision);
    PrecisionScope(const PrecisionScope&) = delete;
    PrecisionScope& operator=(const PrecisionScope&) = delete;
    ~PrecisionScope();

private:
    Precision previous_;
};

/// The precision that this thread's matmuls use on `device`. It is always f32 on a CPU without bfloat16 instructions.
Precision product_precision(Device device = cpu);

}  // namespace xg
