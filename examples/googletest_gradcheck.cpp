// Uses `xg::gradcheck` in GoogleTest assertions.
#include <xgrad/xgrad.hpp>

#include <gtest/gtest.h>

namespace {

/// Converts `report` to an assertion result whose failure message is the report's text.
testing::AssertionResult to_assertion_result(const xg::GradcheckReport& report) {
    return testing::AssertionResult(report.passed) << report;
}

TEST(Gradcheck, PassesForFunctionToSecondOrder) {
    const auto f = [](const xg::Tensor& a, const xg::Tensor& b) { return xg::softmax(xg::matmul(a, b), 1); };
    EXPECT_TRUE(to_assertion_result(xg::gradcheck({.order = 2}, f, xg::randn({2, 3}), xg::randn({3, 4}))));
}

TEST(Gradcheck, PassesForModelWithDropout) {
    xg::nn::Sequential model{xg::nn::Linear(3, 8), xg::nn::Tanh(), xg::nn::Dropout(0.2), xg::nn::Linear(8, 2)};
    EXPECT_TRUE(to_assertion_result(xg::gradcheck(model, xg::randn({5, 3}))));
}

TEST(Gradcheck, FailsForDetachedOperand) {
    const auto partly_detached = [](const xg::Tensor& x) { return x * xg::detach(x); };
    const testing::AssertionResult result = to_assertion_result(xg::gradcheck(partly_detached, xg::tensor({1.0, 2.0})));
    EXPECT_FALSE(result);
    EXPECT_PRED_FORMAT2(testing::IsSubstring, "wrong gradient at order 1, input 0, element (0)", result.message());
}

}  // namespace
