#include <xgrad/io/text/format.hpp>

#include <doctest/doctest.h>

#include <cmath>
#include <vector>

using namespace xg;

TEST_CASE("format_shortest uses an exponent only for very small or large numbers") {
    CHECK(format_shortest(0.0) == "0");
    CHECK(format_shortest(100000.0) == "100000");
    CHECK(format_shortest(9007199254740992.0) == "9007199254740992");
    CHECK(format_shortest(1e16) == "1e+16");
    CHECK(format_shortest(-0.0001) == "-0.0001");
    CHECK(format_shortest(0.00009) == "9e-05");
    CHECK(format_shortest(HUGE_VAL) == "inf");

    CHECK(format_shortest(0.0001F) == "0.0001");
    CHECK(format_shortest(16e6F) == "16000000");
    CHECK(format_shortest(1e15F) == "1e+15");
}

TEST_CASE("join_values separates all values, including empty ones") {
    CHECK(join_values(std::vector<int>(), ", ").empty());
    CHECK(join_values(std::vector{28, 28}, " x ") == "28 x 28");
    CHECK(join_values(std::vector<std::string>{"", "b", ""}, ",") == ",b,");
}
