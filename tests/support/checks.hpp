// Comparisons for `CHECK` that describe a failure. They use C++ loops, not the ops under test.
#pragma once

#include <xgrad/autodiff/ops/host.hpp>

#include <doctest/doctest.h>

#include <functional>
#include <limits>
#include <sstream>
#include <string>

namespace xg::test {

using Tensors = std::vector<Tensor>;
using Numbers = std::vector<double>;
/// The parameter type of test lambdas.
using Arg = const Tensor&;

inline constexpr double inf = std::numeric_limits<double>::infinity();
inline constexpr double nan = std::numeric_limits<double>::quiet_NaN();

/// Converts to true if `failure_message` is empty.
struct CheckResult {
    explicit operator bool() const { return failure_message.empty(); }
    friend std::ostream& operator<<(std::ostream& out, const CheckResult& result) {
        return out << result.failure_message;
    }

    std::string failure_message{};
};

/// Concatenates `parts`. Unlike doctest, it prints enumerators by name and numbers with full precision.
template <class... Parts>
std::string text(const Parts&... parts) {
    std::ostringstream out;
    out.precision(17);
    (out << ... << parts);
    return out.str();
}

/// A bound on the relative error of a few dozen floating-point operations in `dtype`.
double get_tolerance(DType dtype);

/// Compares the row-major elements, within `tolerance * max(1, |expected|)`. A NaN matches a NaN.
CheckResult has_values(const Tensor& actual, const Numbers& expected, double tolerance = 1e-6);
/// Compares the shapes, and then the elements as `has_values` does.
CheckResult close(const Tensor& actual, const Tensor& expected, double tolerance);
inline CheckResult close(const Tensor& actual, const Tensor& expected) {
    return close(actual, expected, get_tolerance(actual.dtype()));
}
/// Compares the shapes, dtypes and bit patterns. All NaNs compare equal.
CheckResult is_bitwise_equal(const Tensor& actual, const Tensor& expected);
CheckResult is_bitwise_equal(const Tensors& actual, const Tensors& expected);

/// Checks that `action` throws an `xg::Error` whose `what()` starts with `function_name` and contains every fragment.
CheckResult throws_error(const std::function<void()>& action, std::string_view function_name,
                         const std::vector<std::string>& fragments = {});

}  // namespace xg::test
