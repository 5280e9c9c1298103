#include "autodiff/ops/table.hpp"
#include "support/samples.hpp"

#include <xgrad/autodiff/backward/tape.hpp>
#include <xgrad/autodiff/runtime/device.hpp>

namespace xg::test {
namespace {

Shape make_shape(const Input& input, const Sizes& sizes) {
    const std::array letter_sizes{sizes.a, sizes.b, sizes.c};
    Shape shape;
    for (const char axis : input.axes) {
        shape.push_back(axis >= 'a' ? letter_sizes.at(static_cast<std::size_t>(axis - 'a')) : axis - '0');
    }
    return shape;
}

Tensor sample_dominant_matrices(Sampler& sampler, const Shape& shape, DType dtype) {
    std::vector<double> numbers = to_vector<double>(sampler.uniform(shape, f64, -1, 1));
    const auto matrix_size = static_cast<std::size_t>(shape.empty() ? 1 : shape.back());
    for (std::size_t i = 0; i < numbers.size(); ++i) {
        if (i / matrix_size % matrix_size == i % matrix_size) numbers[i] += static_cast<double>(matrix_size + 1);
    }
    return make_tensor_from_values(numbers, shape, dtype);
}

Tensor sample_input(Sampler& sampler, Domain domain, const Shape& shape, Index index_limit, DType dtype) {
    if (domain == Domain::positive) return sampler.uniform(shape, dtype, 0.3, 3);
    if (domain == Domain::fraction) return sampler.uniform(shape, dtype, 0.05, 0.95);
    if (domain == Domain::dominant) return sample_dominant_matrices(sampler, shape, dtype);
    if (domain == Domain::mask) return sampler.uniform(shape, i64, 0, 2).to(boolean);
    if (domain == Domain::index) return sampler.uniform(shape, i64, 0, static_cast<double>(index_limit));
    return sampler.uniform(shape, dtype);
}

/// The upstream gradient that tests/reference/cases.py uses.
Tensor make_upstream_gradient(const Tensor& result) {
    std::vector<double> numbers(static_cast<std::size_t>(result.numel()));
    for (std::size_t i = 0; i < numbers.size(); ++i) numbers[i] = 1.25 - 0.5 * static_cast<double>(i % 7);
    const DeviceScope device_scope(result.device());
    return make_tensor_from_values(numbers, result.shape(), result.dtype());
}

}  // namespace

OpRow OpRow::with_invalid_shapes(std::vector<Shape> shapes) && {
    invalid_shapes.push_back(std::move(shapes));
    return std::move(*this);
}

OpRow OpRow::without_gradient() && {
    has_gradient = false;
    return std::move(*this);
}

OpRow OpRow::without_reference() && {
    has_reference = false;
    return std::move(*this);
}

OpRow OpRow::as_factory() && {
    is_factory = true;
    return std::move(*this);
}

OpRow OpRow::floats_only() && {
    accepts_integers = false;
    return std::move(*this);
}

OpRow::Tensors OpRow::sample(const Sizes& sizes, DType dtype, std::uint64_t seed) const {
    std::vector<Shape> shapes;
    shapes.reserve(inputs.size());
    for (const Input& input : inputs) shapes.push_back(make_shape(input, sizes));
    return sample(shapes, sizes.b, dtype, seed);
}

OpRow::Tensors OpRow::sample(const std::vector<Shape>& shapes, Index index_limit, DType dtype,
                             std::uint64_t seed) const {
    Sampler sampler(seed);
    Tensors samples(inputs.size());
    for (std::size_t i = 0; i < inputs.size(); ++i) {
        samples[i] = sample_input(sampler, inputs[i].domain, shapes.at(i), index_limit, dtype);
    }
    return samples;
}

OpRow::Tensors OpRow::value_and_gradients(const Tensors& arguments) const {
    Tensors sources;
    for (const Tensor& argument : arguments) {
        if (is_floating(argument.dtype())) sources.push_back(argument);
    }
    Tape tape;
    const Tensor result = function(arguments);
    if (!has_gradient || !is_floating(result.dtype()) || sources.empty()) return {result};
    Tensors results =
        tape.gradient({.upstream = make_upstream_gradient(result), .allow_unused = true}, result, sources);
    results.insert(results.begin(), result);
    return results;
}

}  // namespace xg::test
