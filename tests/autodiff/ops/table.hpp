// The op table, which drives every parameterized op test. It does not depend on doctest.
//
// To add an op, add a row to elementwise_rows.cpp or table.cpp, and a case of the same name to tests/reference/ops.py.
#pragma once

#include <xgrad/autodiff/ir/tensor.hpp>

#include <functional>
#include <string>
#include <vector>

namespace xg::test {

/// The sizes of the axes that `Input::axes` calls a, b and c.
struct Sizes {
    Index a, b, c;
};
inline constexpr Sizes small_sizes{2, 3, 4};
/// Large enough to run in parallel, and not multiples of the SIMD width.
inline constexpr Sizes large_sizes{131, 67, 37};

enum class Domain : std::uint8_t {
    real,      ///< in (-2, 2)
    positive,  ///< in (0.3, 3)
    fraction,  ///< in (0.05, 0.95)
    dominant,  ///< square matrices with a dominant, positive diagonal
    mask,      ///< booleans
    index,     ///< i64 in [0, b)
};

struct Input {
    /// One character per axis: a field of `Sizes`, or a digit for a literal size.
    std::string_view axes;
    Domain domain = Domain::real;
};

struct OpRow {
    using Tensors = std::vector<Tensor>;

    /// Adds input shapes for which the op must throw an error that names the op and the shapes.
    OpRow with_invalid_shapes(std::vector<Shape> shapes) &&;
    /// Marks an op whose result depends on its inputs but has no gradient.
    OpRow without_gradient() &&;
    /// Marks an op that has no PyTorch reference values.
    OpRow without_reference() &&;
    /// Marks an op that rejects integers and booleans, even if PyTorch accepts them.
    OpRow floats_only() &&;
    /// Marks a factory function, whose result is on the default device rather than on that of its inputs.
    OpRow as_factory() &&;

    /// The name of the function under test.
    std::string get_function_name() const { return name.substr(0, name.find('.')); }
    /// Seeded random inputs. `dtype` applies to the floating-point ones.
    Tensors sample(const Sizes& sizes, DType dtype, std::uint64_t seed = 0) const;
    /// Seeded random inputs of explicit shapes. Indices are in [0, index_limit).
    Tensors sample(const std::vector<Shape>& shapes, Index index_limit, DType dtype, std::uint64_t seed) const;
    /// The result, followed by the gradient of each floating-point input if the op is differentiable. The upstream
    /// gradient is fixed.
    Tensors value_and_gradients(const Tensors& arguments) const;

    /// The function's name, optionally followed by a dot and the name of a variant.
    std::string name;
    std::function<Tensor(const Tensors&)> function;
    std::vector<Input> inputs;
    std::vector<std::vector<Shape>> invalid_shapes{};
    bool has_gradient = true;
    bool has_reference = true;
    bool accepts_integers = true;
    bool is_factory = false;
};

const std::vector<OpRow>& op_table();

}  // namespace xg::test
