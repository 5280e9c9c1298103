#include "support/checks.hpp"

#include <xgrad/autodiff/backward/tape.hpp>
#include <xgrad/autodiff/ops/elementwise.hpp>
#include <xgrad/autodiff/ops/sources.hpp>

namespace xg::test {
namespace {

TEST_CASE("copies of a Variable share its cell, and values read from it never change") {
    const Variable w(tensor({1.0F, 2.0F}));
    const std::vector copies{w};
    const Tensor snapshot = w;
    copies[0].assign(tensor({3.0, 4.0}));
    CHECK(is_bitwise_equal(w, tensor({3.0F, 4.0F})));
    CHECK(has_values(snapshot, {1, 2}));
    CHECK(w.is(copies[0]));
    CHECK_FALSE(w.is(Variable(w.value())));
    w.assign(7);
    CHECK(has_values(w, {7, 7}));
}

TEST_CASE("a Variable rejects another shape, and a trainable one rejects an integer dtype") {
    const Variable w(ones({2}));
    CHECK(throws_error([&] { w.assign(ones({2, 1})); }, "assign", {"(2)", "(2, 1)"}));
    CHECK(throws_error([&] { w.convert(i64); }, "convert", {"i64"}));
    CHECK(throws_error([] { Variable().value(); }, "Variable", {"undefined"}));
    CHECK(is_bitwise_equal(w, ones({2})));
    CHECK_FALSE(Variable(tensor(1)).trainable());
}

TEST_CASE("a Variable's gradient is taken at the values that were read") {
    const Variable w(tensor(3.0F));
    Tape tape({.persistent = true});
    const Tensor before_assign = w * w;
    w.assign(2);
    const Tensor combined = before_assign + w * w;
    CHECK(has_values(tape.gradient(before_assign, w), {6}));
    CHECK(has_values(tape.gradient(combined, w), {10}));
}

TEST_CASE("no gradient flows through assign or the Variable constructor") {
    const Tensor x = tensor(3.0);
    const Variable w(tensor(0.0));
    Tape tape;
    w.assign(x * 2);
    const Variable new_variable(x * 2);
    CHECK(has_values(tape.gradient(w * x + new_variable, x), {6}));
}

}  // namespace
}  // namespace xg::test
