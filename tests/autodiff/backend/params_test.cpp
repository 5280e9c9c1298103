// PackedParams carries the typed parameters of a primitive to a backend.
#include <xgrad/autodiff/ir/params.hpp>

#include <doctest/doctest.h>

#include <limits>

namespace xg::detail {
namespace {

template <class Params>
Params pack_and_unpack(const Params& params) {
    return PackedParams(params).as<Params>();
}

TEST_CASE("PackedParams round-trips narrow fields") {
    CHECK(pack_and_unpack(AxisParams{-3}).axis == -3);
    CHECK(pack_and_unpack(CopyParams{f64}).input_dtype == f64);
    CHECK(pack_and_unpack(RandomParams{Distribution::permutation}).distribution == Distribution::permutation);

    const std::array<std::uint8_t, max_rank> order{7, 5, 6, 0, 2, 1, 4, 3};
    CHECK(pack_and_unpack(PermuteParams{order}).inverse_order == order);

    const MatmulParams matmul = pack_and_unpack(MatmulParams{.transpose_b = true, .split_k_count = 255});
    CHECK_FALSE(matmul.transpose_a);
    CHECK(matmul.transpose_b);
    CHECK_FALSE(matmul.allow_bf16);
    CHECK(matmul.split_k_count == 255);
}

TEST_CASE("PackedParams round-trips parameters that fill all three words") {
    constexpr Index max_index = std::numeric_limits<Index>::max();
    const SliceParams slice = pack_and_unpack(SliceParams{.axis = 7, .start = max_index, .step = -1});
    CHECK(std::array{slice.axis, slice.start, slice.step} == std::array<Index, 3>{7, max_index, -1});

    const auto get_fields = [](const WindowParams& window) {
        return std::array<int, 4>{window.size, window.stride, window.dilation, window.padding};
    };
    const ConvParams conv = pack_and_unpack(
        ConvParams{.height = {65535, 2, 3, 4}, .width = {5, 6, 7, 65535}, .group_count = 70000, .allow_bf16 = true});
    CHECK(get_fields(conv.height) == std::array{65535, 2, 3, 4});
    CHECK(get_fields(conv.width) == std::array{5, 6, 7, 65535});
    CHECK(conv.group_count == 70000);
    CHECK(conv.allow_bf16);
}

TEST_CASE("PackedParams zeroes its unused bytes, so that its words identify the parameters") {
    constexpr std::array<Index, 3> zero_words{};
    CHECK(PackedParams().words() == zero_words);
    CHECK(PackedParams(NoParams{}).words() == zero_words);
    CHECK(PackedParams(AxisParams{0}).words() == zero_words);
    CHECK(PackedParams(CumsumParams{1, true}).words() == PackedParams(CumsumParams{1, true}).words());
    CHECK(PackedParams(CumsumParams{1, true}).words() != PackedParams(CumsumParams{1, false}).words());
}

}  // namespace
}  // namespace xg::detail
