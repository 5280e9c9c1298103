#include "support/checks.hpp"

#include <xgrad/autodiff/backward/tape.hpp>
#include <xgrad/autodiff/ops/elementwise.hpp>
#include <xgrad/autodiff/ops/reduce.hpp>
#include <xgrad/autodiff/ops/sources.hpp>
#include <xgrad/autodiff/support/error.hpp>

namespace xg::test {
namespace {

static_assert(std::is_base_of_v<std::runtime_error, Error> && std::is_nothrow_copy_constructible_v<Error>);

Error catch_error(const std::function<void()>& action) {
    try {
        action();
    } catch (const Error& error) {
        return error;
    }
    throw std::logic_error("the action did not throw an xg::Error");
}

std::string format_bracketed(const OptionHint& hint) { return '[' + hint.name + '|' + hint.value + ']'; }

TEST_CASE("an Error without a function name has only its message in what()") {
    const Error error("the file is empty");
    CHECK(error.function_name().empty());
    CHECK(error.message() == "the file is empty");
    CHECK(error.options().empty());
    CHECK(std::string(error.what()) == "the file is empty");
    CHECK(error.format_message(format_bracketed) == "the file is empty");
}

TEST_CASE("what() formats option hints as designated initializers, and format_message by its callback") {
    const Error error("load", "line 1 has 2 fields", {{"skip_lines", "1", "if it is a title"}, {.name = "delimiter"}});
    CHECK(error.function_name() == "load");
    CHECK(error.message() == "line 1 has 2 fields");
    REQUIRE(error.options().size() == 2);
    CHECK(error.options()[0].name == "skip_lines");
    CHECK(error.options()[0].value == "1");
    CHECK(error.options()[0].condition == "if it is a title");
    CHECK(error.options()[1].value.empty());
    CHECK(std::string(error.what()) ==
          "load: line 1 has 2 fields; set .skip_lines = 1 if it is a title, or .delimiter");
    CHECK(error.format_message(format_bracketed) ==
          "line 1 has 2 fields; set [skip_lines|1] if it is a title, or [delimiter|]");
}

TEST_CASE("fail concatenates its parts, and collects option hints from any position") {
    const Error error = catch_error([] {
        detail::fail("resize", "shape ", Shape{2, 3}, OptionHint{"pad", "true"}, ' ', std::string("of "), f32, " has ",
                     6, " elements", OptionHint{"scale", "0.5"});
    });
    CHECK(error.function_name() == "resize");
    CHECK(error.message() == "shape (2, 3) of f32 has 6 elements");
    CHECK(std::string(error.what()) == "resize: shape (2, 3) of f32 has 6 elements; set .pad = true, or .scale = 0.5");
}

TEST_CASE("the error for an unused source has an allow_unused hint that resolves it") {
    const Tensor x = ones({2});
    const Tensor unused = ones({3});
    Tape tape({.persistent = true});
    const Tensor y = sum(x);
    const Error error = catch_error([&] { tape.gradient(y, unused); });
    CHECK(error.function_name() == "gradient");
    CHECK(error.message() == "the result does not depend on source 0 of shape (3)");
    REQUIRE(error.options().size() == 1);
    CHECK(error.options()[0].name == "allow_unused");
    CHECK(error.options()[0].value == "true");
    CHECK(has_values(tape.gradient({.allow_unused = true}, y, unused), {0, 0, 0}));
}

TEST_CASE("the error for a consumed tape has a persistent hint that resolves it") {
    const auto differentiate_twice = [](TapeOptions options) {
        const Tensor x = tensor(3.0);
        Tape tape(options);
        const Tensor y = x * x;
        tape.gradient(y, x);
        return tape.gradient(y, x);
    };
    const Error error = catch_error([&] { differentiate_twice({}); });
    CHECK(error.function_name() == "gradient");
    CHECK(error.message().starts_with("this tape was consumed"));
    CHECK_FALSE(error.message().contains("persistent"));
    REQUIRE(error.options().size() == 1);
    CHECK(error.options()[0].name == "persistent");
    CHECK(error.options()[0].value == "true");
    CHECK(has_values(differentiate_twice({.persistent = true}), {6}));
}

}  // namespace
}  // namespace xg::test
