#include <xgrad/autodiff/ops/reduce.hpp>
#include <xgrad/autodiff/ops/shape.hpp>
#include <xgrad/autodiff/ops/sources.hpp>
#include <xgrad/train/data/augment.hpp>
#include <xgrad/train/data/data.hpp>

#include <set>

#include "support/checks.hpp"

namespace xg::test {
namespace {

using train::Batch;
using train::Batches;
using train::Dataset;

/// Row `i` holds `i` and `10 * i`.
Dataset make_numbered_rows(Index row_count) { return {arange(row_count, f32), 10 * arange(row_count)}; }

std::vector<Index> get_batch_sizes(Index row_count, const train::BatchOptions& options) {
    std::vector<Index> sizes;
    for (const Batch& batch : Batches(make_numbered_rows(row_count), options)) sizes.push_back(batch[1].size(0));
    return sizes;
}

Numbers sort_values(Numbers values) {
    std::ranges::sort(values);
    return values;
}

TEST_CASE("Batches yields every row once, keeps tensors aligned, and reshuffles each epoch") {
    const Dataset data = make_numbered_rows(23);
    const auto read_epoch = [&](bool shuffle, const Generator& generator) {
        Tensors actual;
        for (const Batch& batch : Batches(data, {.batch_size = 5, .shuffle = shuffle}, generator)) {
            CHECK(is_bitwise_equal((10 * batch[0]).to(i64), batch[1]));
            actual.push_back(batch[0]);
        }
        return to_vector<double>(cat(actual));
    };
    const Generator generator(1);
    const Numbers in_order = read_epoch(false, generator);
    const Numbers first = read_epoch(true, generator);
    CHECK(has_values(data[0], in_order));
    CHECK(sort_values(first) == in_order);
    CHECK(first != in_order);
    CHECK(first != read_epoch(true, generator));
    CHECK(first == read_epoch(true, Generator(1)));
}

TEST_CASE("an incomplete last batch is kept, dropped or merged") {
    using Sizes = std::vector<Index>;
    CHECK(get_batch_sizes(7, {.batch_size = 3}) == Sizes{3, 3, 1});
    CHECK(get_batch_sizes(7, {.batch_size = 3, .drop_last = true}) == Sizes{3, 3});
    CHECK(get_batch_sizes(7, {.batch_size = 3, .join_single_row = true}) == Sizes{3, 4});
    CHECK(get_batch_sizes(8, {.batch_size = 3, .join_single_row = true}) == Sizes{3, 3, 2});
    CHECK(get_batch_sizes(1, {.batch_size = 3, .join_single_row = true}) == Sizes{1});
    CHECK(get_batch_sizes(2, {.batch_size = std::numeric_limits<Index>::max()}) == Sizes{2});
    CHECK(get_batch_sizes(0, {}).empty());
}

TEST_CASE("random_split assigns each row to exactly one subset") {
    const Dataset data = make_numbered_rows(11);
    const auto [a, b, c] = train::random_split(data, {0.5, 0.3, 0.2});
    CHECK(std::array{a.size(), b.size(), c.size()} == std::array<Index, 3>{6, 3, 2});
    CHECK(has_values(data[0], sort_values(to_vector<double>(cat({a[0], b[0], c[0]})))));
    CHECK(is_bitwise_equal((10 * b[0]).to(i64), b[1]));
    CHECK(train::random_split(data, {4, 7})[1].size() == 7);
    CHECK(train::random_split(make_numbered_rows(100), {0.71, 0.29})[1].size() == 28);  // as in PyTorch
}

TEST_CASE("Dataset, Batches and random_split reject invalid arguments") {
    const Dataset data = make_numbered_rows(3);
    CHECK(throws_error([] { Dataset({zeros({3, 2}), zeros({4})}).size(); }, "Dataset", {"(3, 2)", "(4)"}));
    CHECK(throws_error([] { Dataset(zeros({})).size(); }, "Dataset", {"rank 0"}));
    CHECK(throws_error([&] { data[2]; }, "Dataset", {"index 2"}));
    CHECK(throws_error([&] { Batches(data, {.batch_size = 0}).size(); }, "Batches", {"batch_size"}));
    CHECK(throws_error([&] { Batches{data}[1]; }, "Batches", {"index 1"}));
    CHECK(throws_error([&] { train::random_split(data, {0.5, 0.4}); }, "random_split", {"0.9"}));
    CHECK(throws_error([&] { train::random_split(data, {nan, 0.4}); }, "random_split", {"nan"}));
    CHECK(throws_error([&] { train::random_split(data, {1.5, -0.5}); }, "random_split", {"-0.5"}));
    CHECK(throws_error([&] { train::random_split(data, {0.9, 0.1}); }, "random_split", {"empty"}));
}

TEST_CASE("random_shift translates each image by every possible offset, and pads with zeros") {
    const Tensor image = reshape(arange(1, 41, f32), {2, 4, 5});
    const Tensor shifted = train::random_shift(broadcast_to(image, {200, 2, 4, 5}), 1, Generator(0));
    std::set<Numbers> expected;
    for (Index down = -1; down <= 1; ++down) {
        for (Index right = -1; right <= 1; ++right)
            expected.insert(to_vector<double>(pad(image, {right, -right, down, -down})));
    }
    std::set<Numbers> actual;
    for (const Tensor& shifted_image : split(shifted, 1)) actual.insert(to_vector<double>(shifted_image));
    CHECK(actual == expected);
    CHECK(is_bitwise_equal(train::random_shift(image, 0), image));
}

TEST_CASE("random_flip mirrors each image with probability p") {
    const Tensor images = broadcast_to(tensor({{1, 2}, {3, 4}}, f32), {2000, 2, 2});
    const Tensor flipped = train::random_flip(images, {.p = 0.25}, Generator(0));
    const auto compute_match_fraction = [&](Arg image) { return mean(all(flipped == image, {1, 2}).to(f64)).item(); };
    CHECK(std::abs(compute_match_fraction(tensor({{2, 1}, {4, 3}})) - 0.25) < 0.04);
    CHECK(compute_match_fraction(tensor({{2, 1}, {4, 3}})) + compute_match_fraction(images) == doctest::Approx(1));
    CHECK(has_values(select(train::random_flip(images, {.p = 1, .dim = -2}), 0, 7), {3, 4, 1, 2}));
}

TEST_CASE("add_noise has the expected mean and standard deviation") {
    const Tensor noisy = train::add_noise(full({10000}, 3, f64), 0.5, Generator(0));
    CHECK(has_values(stack({mean(noisy), stddev(noisy)}), {3, 0.5}, 0.015));
}

TEST_CASE("augmentation functions reject invalid arguments") {
    CHECK(throws_error([] { train::add_noise(zeros({2}), -1); }, "add_noise", {"-1"}));
    CHECK(throws_error([] { train::add_noise(arange(2), 1); }, "add_noise", {"i64"}));
    CHECK(throws_error([] { train::random_shift(zeros({2, 784}), 1); }, "random_shift", {"(2, 784)"}));
    CHECK(throws_error([] { train::random_shift(zeros({2, 3, 3}), 3); }, "random_shift", {"pixels", "not 3"}));
    CHECK(throws_error([] { train::random_flip(zeros({2, 3}), {.p = nan}); }, "random_flip", {"nan"}));
    CHECK(throws_error([] { train::random_flip(zeros({2})); }, "random_flip", {"batch axis"}));
}

}  // namespace
}  // namespace xg::test
