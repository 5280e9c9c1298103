#include "support/checks.hpp"

#include <xgrad/tabular/report/baseline.hpp>
#include <xgrad/tabular/report/pca.hpp>
#include <xgrad/tabular/report/sampling.hpp>
#include <xgrad/xgrad.hpp>

#include <numbers>

namespace {

using xg::train::report::Pca;

/// Returns the first `count` non-constant DCT-II basis vectors (size, count), which are orthonormal and have zero mean.
xg::Tensor make_cosine_basis(xg::Index size, xg::Index count) {
    const xg::Tensor coordinates = (xg::arange(size, xg::f64) + 0.5) / size;
    return xg::cos(std::numbers::pi * xg::outer(coordinates, xg::arange(1, count + 1, xg::f64))) *
           xg::sqrt(xg::tensor(2.0) / size);
}

Pca fit_pca(const xg::Tensor& rows, xg::Index component_count) {
    return {[&](const xg::Tensor& indices) { return xg::index_select(rows, 0, indices); }, rows.size(0), rows.size(1),
            component_count};
}

}  // namespace

TEST_SUITE("tabular") {
    TEST_CASE("Pca recovers the leading singular vectors, and its error is the remaining variance") {
        for (const auto& [count, width] : {std::pair(300, 50), {60, 12'000}, {30'000, 41}}) {
            CAPTURE(width);
            const xg::Tensor singular_values = xg::pow(0.8, xg::arange(40, xg::f64)) * std::sqrt(count);
            const xg::Tensor singular_vectors = make_cosine_basis(width, 40);
            const xg::Tensor rows =
                (xg::linear(make_cosine_basis(count, 40) * singular_values, singular_vectors) + 3).to(xg::f32);

            const Pca pca = fit_pca(rows, 5);
            const xg::Tensor overlaps = xg::matmul(xg::transpose(singular_vectors), pca.principal_axes().to(xg::f64));
            CHECK(xg::test::close(xg::abs(overlaps), xg::eye(40, 5, xg::f64), 1e-3));
            const double expected_error = xg::sum(xg::square(xg::narrow(singular_values, 0, 5, 35))).item();
            CHECK(xg::sum(xg::square(pca.reconstruct(rows) - rows)).item() ==
                  doctest::Approx(expected_error).epsilon(1e-3));
        }
    }

    TEST_CASE("Pca accepts data whose rank is below the component count") {
        const xg::Generator generator(1);
        for (const xg::Tensor& rows : {xg::randn({3, 30}, generator), xg::randn({1, 9}, generator), xg::ones({20, 9}),
                                       xg::randn({20, 1}, generator), xg::randn({3, 30}, generator) * 1e-20}) {
            CHECK(xg::test::close(fit_pca(rows, 4).reconstruct(rows), rows, 1e-4));
        }
    }

    TEST_CASE("Pca::reconstruct imputes missing values") {
        const xg::Tensor rows = xg::outer(xg::linspace(-1, 1, 11), xg::tensor({1.0F, 2.0F, 3.0F, 4.0F}));
        const xg::Tensor incomplete = xg::tensor({{2.0F, NAN, 6.0F, 8.0F}});
        CHECK(xg::test::has_values(fit_pca(xg::cat({rows, xg::full({1, 4}, NAN)}), 1).reconstruct(incomplete),
                                   {2, 4, 6, 8}, 1e-4));
    }

    TEST_CASE("compute_pca_error counts a wrong category as 1 and skips missing values") {
        using Kind = xg::train::Column::Kind;
        xg::train::Table table;
        table.schema.columns = {{.name = "x"},
                                {.name = "side", .kind = Kind::category, .categories = {"left", "right"}}};
        // The last row is the validation split; fitting it would rotate the principal axis.
        table.values = xg::tensor({{-10.0F, 0.0F}, {10.0F, 1.0F}, {0.0F, 0.0F}});
        table.training_rows = 2;
        const auto compute_error = [&](const xg::Nested& rows) {
            return xg::train::report::compute_pca_error(table, 1, 1, xg::tensor(rows, xg::f32));
        };
        CHECK(compute_error({{-10, 0}, {10, 1}, {4.0, NAN}}) < 1e-9);
        // (10, 1, 0) lies 99.5 / 100.5 of the way from the mean to (10, 0, 1).
        CHECK(compute_error({{10, 0}}) == doctest::Approx((std::pow(10 / 100.5, 2) + 1) / 2));
        CHECK(compute_error({{10, -1}, {NAN, NAN}}) == doctest::Approx(0.5));
    }

    TEST_CASE("sample_indices takes one index from each stratum") {
        CHECK(xg::train::report::sample_indices(3, 10) == std::vector<xg::Index>{0, 1, 2});
        CHECK(xg::train::report::sample_indices(0, 10).empty());
        const auto indices = xg::train::report::sample_indices(1000, 10);
        REQUIRE(indices.size() == 10);
        for (xg::Index i = 0; const xg::Index index : indices) CHECK(index / 100 == i++);
    }
}
