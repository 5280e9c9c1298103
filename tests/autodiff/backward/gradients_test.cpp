#include "support/checks.hpp"

#include <xgrad/autodiff/backward/tape.hpp>
#include <xgrad/autodiff/ops/elementwise.hpp>
#include <xgrad/autodiff/ops/sources.hpp>

namespace xg::test {
namespace {

TEST_CASE("Gradients has one entry per parameter that the loss depends on") {
    const Variable used(tensor(3.0F));
    const Variable unused(ones({2}));
    Tape tape({.persistent = true});
    const Tensor loss = used * used;
    const Gradients gradients = tape.gradient(loss, {used, unused, used});
    CHECK(gradients.size() == 1);
    CHECK(has_values(gradients[used], {6}));
    CHECK_FALSE(gradients.contains(unused));
    CHECK(throws_error([&] { gradients.at(unused); }, "Gradients", {"(2)"}));
    CHECK(throws_error([&] { tape.gradient(loss, std::vector{unused}); }, "gradient", {"none of the 1 parameters"}));
    CHECK(tape.gradient({.allow_unused = true}, loss, std::vector{unused}).empty());
}

TEST_CASE("Gradients supports addition and scaling") {
    const Variable a(tensor(0.0F));
    const Variable b(tensor(0.0));
    Gradients first;
    first.set(a, tensor(1.0));
    Gradients second;
    second.set(b, tensor(5.0));
    second.set(a, tensor(9.0));
    second.set(a, tensor(2.0));

    Gradients total = (first + second * 3) / tensor(2.0);
    CHECK(is_bitwise_equal(total[a], tensor(3.5F)));
    CHECK(is_bitwise_equal(total[b], tensor(7.5)));
    const Gradients& alias = total;
    total += alias;
    CHECK(has_values(total[a], {7}));
    CHECK(has_values(first[a], {1}));
    CHECK(throws_error([&] { total *= ones({2}); }, "Gradients", {"(2)"}));
    CHECK(throws_error([&] { total.set(a, ones({2})); }, "Gradients", {"()", "(2)"}));
}

TEST_CASE("Gradients can be scaled by one of their own entries") {
    const Variable a(tensor(0.0));
    const Variable b(tensor(0.0));
    Gradients gradients;
    gradients.set(a, tensor(2.0));
    gradients.set(b, tensor(6.0));
    gradients /= gradients[a];
    CHECK(has_values(gradients[a], {1}));
    CHECK(has_values(gradients[b], {3}));
}

}  // namespace
}  // namespace xg::test
