// Factory functions, which create tensors on the default device. random.hpp has the random ones.
#pragma once

#include <xgrad/autodiff/runtime/variable.hpp>

namespace xg {

/// A tensor filled with `value`, which is a number or a rank-0 tensor.
Tensor full(const Shape& shape, const Operand& value, DType dtype = f32);
inline Tensor zeros(const Shape& shape, DType dtype = f32) { return full(shape, 0, dtype); }
inline Tensor ones(const Shape& shape, DType dtype = f32) { return full(shape, 1, dtype); }
/// `full`, `zeros` and `ones` with the shape, dtype and device of `x`.
Tensor full_like(const Tensor& x, const Operand& value);
inline Tensor zeros_like(const Tensor& x) { return full_like(x, 0); }
inline Tensor ones_like(const Tensor& x) { return full_like(x, 1); }

/// Ones on the diagonal, and zeros elsewhere.
Tensor eye(Index row_count, Index column_count, DType dtype = f32);
inline Tensor eye(Index size, DType dtype = f32) { return eye(size, size, dtype); }

/// start, start + step, ..., excluding `end`. The default dtype is i64 if all three are integers, and f32 otherwise.
Tensor arange(const Operand& start, const Operand& end, const Operand& step, DType dtype);
Tensor arange(const Operand& start, const Operand& end, const Operand& step = 1);
inline Tensor arange(const Operand& start, const Operand& end, DType dtype) { return arange(start, end, 1, dtype); }
inline Tensor arange(const Operand& end, DType dtype) { return arange(0, end, 1, dtype); }
inline Tensor arange(const Operand& end) { return arange(0, end); }

/// `steps` evenly spaced numbers, both ends included.
Tensor linspace(double start, double end, Index steps, DType dtype = f32);

}  // namespace xg
