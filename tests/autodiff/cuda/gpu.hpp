// Helpers for the CUDA tests. main.cpp excludes the suite "gpu" if there is no GPU.
#pragma once

#include "autodiff/ops/table.hpp"
#include "support/checks.hpp"

#include <xgrad/xgrad.hpp>

#include <cmath>
#include <cstdlib>
#include <source_location>

#define GPU_TEST_CASE(name) TEST_CASE(name* doctest::test_suite("gpu"))

namespace xg::test {

/// Whether this process runs the item `index` of the calling test. Most of the suite's time goes to compiling kernels,
/// so XGRAD_SHARD="INDEX COUNT" divides the items among processes. The caller's line spreads the tests over shards.
inline bool is_in_shard(std::size_t index = 0, std::source_location caller = std::source_location::current()) {
    std::size_t shard_index = 0;
    std::size_t shard_count = 1;
    if (const char* shard = std::getenv("XGRAD_SHARD")) std::istringstream(shard) >> shard_index >> shard_count;
    return (caller.line() + index) % shard_count == shard_index;
}

/// The rows of the op table that this process runs.
inline std::vector<OpRow> get_shard_rows() {
    std::vector<OpRow> rows;
    for (std::size_t i = 0; i < op_table().size(); ++i) {
        if (is_in_shard(i)) rows.push_back(op_table()[i]);
    }
    return rows;
}

/// Whether the row's op takes no tensor, and so creates its result on the default device.
inline bool is_factory_row(const OpRow& row) {
    return std::ranges::any_of(std::array{"eye", "arange", "linspace", "rand"},
                               [&](const char* prefix) { return row.name.starts_with(prefix); });
}

inline Tensors copy_to_gpu(Tensors tensors) {
    for (Tensor& tensor : tensors) tensor = tensor.to(cuda);
    return tensors;
}

/// The tensors have the same dtypes and shapes, and floats differ by at most `tolerance` times the largest finite
/// magnitude in their expected tensor, or times 1 if that is larger. A NaN matches a NaN.
inline CheckResult are_all_close(const Tensors& actual, const Tensors& expected, double tolerance) {
    if (actual.size() != expected.size()) return {text(actual.size(), " tensors instead of ", expected.size())};
    for (std::size_t i = 0; i < actual.size(); ++i) {
        if (actual[i].dtype() != expected[i].dtype() || actual[i].shape() != expected[i].shape()) {
            return {text("tensor ", i, " is ", actual[i].dtype(), ' ', actual[i].shape(), " instead of ",
                         expected[i].dtype(), ' ', expected[i].shape())};
        }
        const auto actual_values = to_vector<double>(actual[i]);
        const auto expected_values = to_vector<double>(expected[i]);
        double scale = 1;
        for (const double value : expected_values)
            scale = std::isfinite(value) ? std::max(scale, std::abs(value)) : scale;
        const double max_error = is_floating(actual[i].dtype()) ? tolerance * scale : 0;
        for (std::size_t k = 0; k < actual_values.size(); ++k) {
            const double a = actual_values[k];
            const double b = expected_values[k];
            if (a == b || std::abs(a - b) <= max_error || (std::isnan(a) && std::isnan(b))) continue;
            return {text("tensor ", i, " of shape ", actual[i].shape(), ": element ", k, " is ", a, " instead of ", b)};
        }
    }
    return {};
}

inline double get_gpu_tolerance(DType dtype) { return dtype == f32 ? 2e-5 : 1e-11; }

/// A row's result, and the gradients of its sum of squares. Unlike the table's own function, this creates no upstream
/// gradient on the default device.
inline Tensors compute_result_and_square_gradients(const OpRow& row, const Tensors& inputs) {
    Tape tape;
    Tensors results{row.function(inputs)};
    Tensors sources = inputs;
    std::erase_if(sources, [](Arg input) { return !is_floating(input.dtype()); });
    if (!row.has_gradient || !is_floating(results[0].dtype()) || sources.empty()) return results;
    const Tensor loss = sum(square(results[0]));
    results.append_range(tape.gradient({.allow_unused = true}, loss, sources));
    return results;
}

}  // namespace xg::test
