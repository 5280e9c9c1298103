#include "support/temporary_directory.hpp"

#include <xgrad/autodiff/ops/host.hpp>
#include <xgrad/autodiff/ops/reduce.hpp>
#include <xgrad/autodiff/ops/shape.hpp>
#include <xgrad/autodiff/ops/sources.hpp>
#include <xgrad/io.hpp>

#include <png.h>

#include <cmath>

namespace {

struct PngFiles : TemporaryDirectory {
    /// Writes `image` and decodes it with libpng, as (height, width, channels).
    xg::Tensor write_and_decode(const xg::Tensor& image) const {
        xg::io::write_png(directory / "image.png", image);
        png_image png{};
        png.version = PNG_IMAGE_VERSION;
        REQUIRE(png_image_begin_read_from_file(&png, (directory / "image.png").c_str()) != 0);
        std::vector<std::uint8_t> pixels(static_cast<std::size_t>(PNG_IMAGE_SIZE(png)));
        REQUIRE(png_image_finish_read(&png, nullptr, pixels.data(), 0, nullptr) != 0);
        return xg::reshape(xg::tensor(pixels), {png.height, png.width, -1});
    }
};

}  // namespace

TEST_SUITE("io") {
    TEST_CASE_FIXTURE(PngFiles, "write_png rounds and clamps gray levels") {
        const xg::Tensor image = xg::tensor({{0.0, 0.5, 1.0}, {-1.0, 0.1, HUGE_VAL}});
        const xg::Tensor levels = xg::unsqueeze(xg::tensor({{0, 128, 255}, {0, 26, 255}}), 2);
        CHECK(xg::equal(write_and_decode(image), levels));
        CHECK(xg::equal(write_and_decode(xg::unsqueeze(image, 0)), levels));
        CHECK(xg::equal(write_and_decode(xg::transpose(image)), xg::transpose(levels, 0, 1)));
    }

    TEST_CASE_FIXTURE(PngFiles, "write_png expects channels-first RGB") {
        const xg::Tensor image = xg::reshape(xg::tensor({1.0, 0.0, 0.2, 0.4, 0.0, 1.0}), {3, 1, 2});
        CHECK(xg::equal(write_and_decode(image), xg::reshape(xg::tensor({255, 51, 0, 0, 102, 255}), {1, 2, 3})));
    }

    TEST_CASE_FIXTURE(PngFiles, "write_png rejects invalid shapes and NaN without writing a file") {
        CHECK_THROWS_WITH(write_and_decode(xg::zeros({5, 4, 3})), doctest::Contains("not (5, 4, 3)"));
        CHECK_THROWS_WITH(write_and_decode(xg::zeros({0, 4})), doctest::Contains("not (0, 4)"));
        CHECK_THROWS_WITH(write_and_decode(xg::zeros({1, 1'000'001})), doctest::Contains("has a side over"));
        CHECK_THROWS_WITH(write_and_decode(xg::full({2, 2}, NAN)), doctest::Contains("contains NaN"));
        CHECK(count_files() == 0);
    }

    TEST_CASE("make_grid fills rows, with padding between and around") {
        const xg::Tensor images = xg::reshape(xg::arange(1, 7), {3, 1, 2});
        const xg::Tensor expected = xg::tensor({{9, 9, 9, 9, 9, 9, 9},
                                                {9, 1, 2, 9, 3, 4, 9},
                                                {9, 9, 9, 9, 9, 9, 9},
                                                {9, 5, 6, 9, 9, 9, 9},
                                                {9, 9, 9, 9, 9, 9, 9}});
        CHECK(xg::equal(xg::io::make_grid(images, {.nrow = 2, .padding = 1, .pad_value = 9}), expected));
    }

    TEST_CASE("make_grid tiles each channel separately") {
        const xg::Tensor grid = xg::io::make_grid(xg::reshape(xg::arange(6), {2, 3, 1, 1}), {.padding = 0});
        CHECK(xg::equal(grid, xg::reshape(xg::tensor({0, 3, 1, 4, 2, 5}), {3, 1, 2})));
    }

    TEST_CASE("make_grid rejects an invalid shape, nrow or padding") {
        CHECK_THROWS_WITH(xg::io::make_grid(xg::zeros({8, 784})), doctest::Contains("not (8, 784)"));
        CHECK_THROWS_WITH(xg::io::make_grid(xg::zeros({1, 1, 1}), {.nrow = 0}), doctest::Contains("nrow"));
        CHECK_THROWS_WITH(xg::io::make_grid(xg::zeros({1, 1, 1}), {.padding = -1}), doctest::Contains("padding"));
    }
}
