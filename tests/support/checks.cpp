#include "support/checks.hpp"

#include <xgrad/autodiff/support/error.hpp>

#include <cmath>

namespace xg::test {
namespace {

template <class Actual, class Expected, class Predicate>
CheckResult compare_elements(const Actual& actual, const Expected& expected, Predicate is_match) {
    if (actual.size() != expected.size()) return {text(actual.size(), " elements instead of ", expected.size())};
    const auto [actual_element, expected_element] =
        std::mismatch(actual.begin(), actual.end(), expected.begin(), is_match);
    if (actual_element == actual.end()) return {};
    return {
        text("element ", actual_element - actual.begin(), " is ", *actual_element, " instead of ", *expected_element)};
}

CheckResult has_same_shape(const Tensor& actual, const Tensor& expected) {
    if (actual.shape() == expected.shape()) return {};
    return {text("shape ", actual.shape(), " instead of ", expected.shape())};
}

}  // namespace

double get_tolerance(DType dtype) {
    if (!is_floating(dtype)) return 0;
    return dtype == f32 ? 1e-5 : 1e-12;
}

CheckResult has_values(const Tensor& actual, const Numbers& expected, double tolerance) {
    return compare_elements(to_vector<double>(actual), expected, [&](double actual_value, double expected_value) {
        if (std::isnan(expected_value)) return std::isnan(actual_value);
        if (std::isinf(expected_value)) return actual_value == expected_value;
        return std::abs(actual_value - expected_value) <= tolerance * std::max(1.0, std::abs(expected_value));
    });
}

CheckResult close(const Tensor& actual, const Tensor& expected, double tolerance) {
    if (CheckResult shape_result = has_same_shape(actual, expected); !shape_result) return shape_result;
    return has_values(actual, to_vector<double>(expected), tolerance);
}

CheckResult is_bitwise_equal(const Tensor& actual, const Tensor& expected) {
    if (CheckResult shape_result = has_same_shape(actual, expected); !shape_result) return shape_result;
    if (actual.dtype() != expected.dtype()) return {text(actual.dtype(), " instead of ", expected.dtype())};
    return visit_element_type(actual.dtype(), [&]<class T>(T) {
        return compare_elements(Elements<T>(actual), Elements<T>(expected), [](T actual_value, T expected_value) {
            return actual_value == expected_value ? std::signbit(actual_value) == std::signbit(expected_value)
                                                  : std::isnan(actual_value) && std::isnan(expected_value);
        });
    });
}

CheckResult is_bitwise_equal(const Tensors& actual, const Tensors& expected) {
    if (actual.size() != expected.size()) return {text(actual.size(), " tensors instead of ", expected.size())};
    for (std::size_t i = 0; i < actual.size(); ++i) {
        const CheckResult result = is_bitwise_equal(actual[i], expected[i]);
        if (!result) return {text("tensor ", i, " of shape ", expected[i].shape(), ": ", result)};
    }
    return {};
}

CheckResult throws_error(const std::function<void()>& action, std::string_view function_name,
                         const std::vector<std::string>& fragments) {
    try {
        action();
    } catch (const Error& error) {
        const std::string_view message = error.what();
        if (!message.starts_with(text(function_name, ": ")))
            return {text('"', message, "\" is not from ", function_name)};
        for (const std::string& fragment : fragments) {
            if (!message.contains(fragment)) return {text('"', message, "\" does not contain ", fragment)};
        }
        return {};
    }
    return {"no exception was thrown"};
}

}  // namespace xg::test
