#include "support/checks.hpp"
#include "support/samples.hpp"

#include <xgrad/autodiff/cpu/kernels/kernel_table.hpp>
#include <xgrad/autodiff/ops/random.hpp>
#include <xgrad/autodiff/ops/shape.hpp>
#include <xgrad/autodiff/ops/sources.hpp>

#include <cmath>
#include <future>
#include <map>
#include <numbers>
#include <numeric>

namespace xg::test {
namespace {

using Counter = std::array<std::uint32_t, 4>;
using Key = std::array<std::uint32_t, 2>;

constexpr std::uint32_t get_low_half(std::uint64_t word) { return static_cast<std::uint32_t>(word); }
constexpr std::uint32_t get_high_half(std::uint64_t word) { return static_cast<std::uint32_t>(word >> 32); }
constexpr std::uint64_t join_halves(std::uint32_t low, std::uint32_t high) { return std::uint64_t{high} << 32 | low; }

/// Philox4x32-10, one counter at a time.
Counter run_reference_philox(Counter words, Key key) {
    for (int round = 0; round < 10; ++round) {
        const std::uint64_t first = std::uint64_t{0xD2511F53} * words[0];
        const std::uint64_t second = std::uint64_t{0xCD9E8D57} * words[2];
        words = {get_high_half(second) ^ words[1] ^ key[0], get_low_half(second),
                 get_high_half(first) ^ words[3] ^ key[1], get_low_half(first)};
        key = {key[0] + 0x9E3779B9, key[1] + 0xBB67AE85};
    }
    return words;
}

Counter run_kernel_philox(Counter counter, Key key) {
    // The kernel's block index is signed, so a counter with its top bit set is in a negative block.
    const Index block = static_cast<Index>(join_halves(counter[0], counter[1])) >> 4;
    alignas(64) std::array<std::uint32_t, detail::cpu::random_block_size> words{};
    detail::cpu::get_kernel_table().generate_random_words(join_halves(key[0], key[1]),
                                                          join_halves(counter[2], counter[3]), block, 1, words.data());
    const std::size_t first = std::size_t{2} * (counter[0] % 16);
    return {words.at(first), words.at(first + 1), words.at(first + 32), words.at(first + 33)};
}

TEST_CASE("Philox matches the known-answer vectors of Random123") {
    constexpr std::uint32_t ones = 0xFFFFFFFF;
    for (const auto philox : {run_reference_philox, run_kernel_philox}) {
        CHECK(philox({0, 0, 0, 0}, {0, 0}) == Counter{0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8});
        CHECK(philox({ones, ones, ones, ones}, {ones, ones}) ==
              Counter{0x408F276D, 0x41C83B0E, 0xA20BC7C6, 0x6D5451FD});
        CHECK(philox({0x243F6A88, 0x85A308D3, 0x13198A2E, 0x03707344}, {0xA4093822, 0x299F31D0}) ==
              Counter{0xD16CFE09, 0x94FDCCEB, 0x5001E420, 0x24126EA1});
    }
}

TEST_CASE("rand takes each element from its own Philox word") {
    const Generator generator(join_halves(123, 456));
    for (std::uint32_t draw = 0; draw < 2; ++draw) {
        Numbers expected;
        for (std::uint32_t i = 0; i < 70'001; ++i) {
            const Counter words = run_reference_philox({i / 64 * 16 + i % 32 / 2, 0, draw, 0}, {123, 456});
            expected.push_back((words.at(i % 64 / 32 * 2 + i % 2) >> 8) * 0x1p-24);
        }
        CHECK(has_values(rand({expected.size()}, generator), expected, 0));
    }
}

constexpr Index sample_count = 200'000;

/// The Kolmogorov-Smirnov statistic. It exceeds 2 with a probability of 1 in 1,500.
double compute_ks_statistic(double (*cdf)(double), Arg sample) {
    Numbers sorted = to_vector<double>(sample);
    std::ranges::sort(sorted);
    const auto count = static_cast<double>(sorted.size());
    double max_distance = 0;
    double rank = 0;
    for (const double value : sorted) max_distance = std::max(max_distance, std::abs(cdf(value) - ++rank / count));
    return max_distance * std::sqrt(count);
}

/// The z-score of the mean product of two standard normal samples.
double compute_correlation_score(const Numbers& a, const Numbers& b) {
    return std::abs(std::inner_product(a.begin(), a.end(), b.begin(), 0.0)) / std::sqrt(static_cast<double>(a.size()));
}

/// Checks that there are `outcome_count` outcomes, each within 4.5 standard errors of the uniform frequency.
template <class Outcome>
void check_uniform_counts(const std::map<Outcome, int>& counts, int outcome_count) {
    double total = 0;
    for (const auto& [outcome, count] : counts) total += count;
    CHECK(std::ssize(counts) == outcome_count);
    for (const auto& [outcome, count] : counts)
        CHECK(std::abs(count - total / outcome_count) < 4.5 * std::sqrt(total / outcome_count));
}

TEST_CASE("rand is uniform and randn is normal") {
    for (const DType dtype : float_dtypes) {
        const Generator generator(7);
        const Tensor uniform = rand({sample_count}, generator, dtype);
        CHECK(uniform.dtype() == dtype);
        CHECK(std::ranges::all_of(to_vector<double>(uniform), [](double x) { return x >= 0 && x < 1; }));
        CHECK(compute_ks_statistic([](double x) { return x; }, uniform) < 2);

        const Tensor normal = randn({sample_count}, generator, dtype);
        CHECK(normal.dtype() == dtype);
        CHECK(compute_ks_statistic([](double x) { return std::erfc(-x / std::numbers::sqrt2) / 2; }, normal) < 2);
        const auto tail_count =
            std::ranges::count_if(to_vector<double>(normal), [](double x) { return std::abs(x) > 3; });
        CHECK(std::abs(tail_count - 540) < 100);
    }
}

TEST_CASE("randn is uncorrelated across elements, draws and seeds") {
    const Generator generator(1);
    const Numbers first = to_vector<double>(randn({sample_count}, generator));
    CHECK(compute_correlation_score(first, to_vector<double>(randn({sample_count}, generator))) < 4);
    CHECK(compute_correlation_score(first, to_vector<double>(randn({sample_count}, Generator(2)))) < 4);
    for (const int lag : {1, 2, 16, 32, 64, 512}) {
        CHECK(compute_correlation_score({first.begin() + lag, first.end()}, first) < 4);
    }
}

TEST_CASE("randint and randperm are uniform") {
    const Generator generator(3);
    std::map<Index, int> integers;
    for (const Index value : to_vector<Index>(randint(-3, 8, {sample_count}, generator))) ++integers[value];
    check_uniform_counts(integers, 11);
    CHECK(integers.begin()->first == -3);
    CHECK(integers.rbegin()->first == 7);

    std::map<std::vector<Index>, int> permutations;
    for (int trial = 0; trial < 24'000; ++trial) ++permutations[to_vector<Index>(randperm(4, generator))];
    check_uniform_counts(permutations, 24);

    Numbers shuffled = to_vector<double>(randperm(5000, generator));
    CHECK_FALSE(std::ranges::is_sorted(shuffled));
    std::ranges::sort(shuffled);
    CHECK(has_values(arange(5000), shuffled, 0));
}

TEST_CASE("random_mask and bernoulli are true with probability p") {
    const Generator generator(4);
    for (const double p : {0.0, 0.001, 0.3, 1.0}) {
        for (const Tensor& mask :
             {random_mask({sample_count}, p, generator), bernoulli(full({sample_count}, p), generator)}) {
            const auto true_count = static_cast<double>(std::ranges::count(to_vector<double>(mask), 1));
            CHECK(std::abs(true_count - sample_count * p) <= 4 * std::sqrt(sample_count * p * (1 - p)));
        }
    }
}

TEST_CASE("a Generator can be reseeded and restored, and its copies share state") {
    const Generator generator(5);
    const Tensor first = rand({9}, generator);
    const Tensor state = generator.get_state();
    const Tensor second = rand({9}, Generator(generator));
    CHECK_FALSE(is_bitwise_equal(second, first));
    CHECK_FALSE(is_bitwise_equal(rand({9}, generator), second));
    generator.set_state(state);
    CHECK(is_bitwise_equal(rand({9}, generator), second));
    generator.manual_seed(5);
    CHECK(is_bitwise_equal(narrow(rand({1000}, generator), 0, 0, 9), first));
    manual_seed(5);
    CHECK(is_bitwise_equal(rand({9}), first));
}

TEST_CASE("each thread has its own default random stream") {
    manual_seed(6);
    const auto draw_on_new_thread = [] { return std::async(std::launch::async, [] { return rand({9}); }).get(); };
    const Tensor other = draw_on_new_thread();
    const Tensor own = rand({9});
    CHECK(is_bitwise_equal(own, rand({9}, Generator(6))));
    CHECK_FALSE(is_bitwise_equal(other, own));
    CHECK_FALSE(is_bitwise_equal(other, draw_on_new_thread()));
}

TEST_CASE("a draw with invalid arguments throws and leaves the generator state unchanged") {
    const Generator generator(8);
    CHECK(throws_error([&] { rand({2, -1}, generator); }, "rand", {"(2, -1)"}));
    CHECK(throws_error([&] { randn({2}, generator, i64); }, "randn", {"i64"}));
    CHECK(throws_error([&] { randint(3, 3, {2}, generator); }, "randint", {"[3, 3)"}));
    CHECK(throws_error([&] { randperm(-1, generator); }, "randperm", {"-1"}));
    CHECK(throws_error([&] { bernoulli(tensor({0.5, nan}), generator); }, "bernoulli"));
    CHECK(throws_error([&] { random_mask({2}, 1.5, generator); }, "random_mask", {"1.5"}));
    CHECK(throws_error([&] { generator.set_state(zeros({3})); }, "set_state", {"(3)"}));
    CHECK(is_bitwise_equal(generator.get_state(), Generator(8).get_state()));
}

}  // namespace
}  // namespace xg::test
