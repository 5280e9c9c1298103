#include <xgrad/autodiff/backend/parallel_for.hpp>

#include <doctest/doctest.h>

#include <algorithm>
#include <mutex>
#include <stdexcept>
#include <vector>

namespace xg::detail {
namespace {

void check_partitioning(int thread_count, Index count, Index grain_size) {
    CAPTURE(thread_count);
    CAPTURE(count);
    CAPTURE(grain_size);
    std::mutex mutex;
    std::vector<std::pair<IndexRange, int>> calls;
    parallel_for(thread_count, count, grain_size, [&](IndexRange range, int thread_index) {
        const std::lock_guard lock(mutex);
        calls.emplace_back(range, thread_index);
    });

    std::vector<int> visit_counts(static_cast<std::size_t>(count));
    std::vector<int> call_counts(static_cast<std::size_t>(thread_count));
    for (const auto& [range, thread_index] : calls) {
        CHECK(++call_counts.at(static_cast<std::size_t>(thread_index)) == 1);
        CHECK(range.size() >= 0);
        CHECK((range.size() == 0 || range.begin % grain_size == 0));
        for (Index index = range.begin; index < range.end; ++index) ++visit_counts.at(static_cast<std::size_t>(index));
    }
    CHECK(std::ranges::count(visit_counts, 1) == count);
}

TEST_CASE("parallel_for visits each index once, in ranges that start at multiples of grain_size") {
    for (const int thread_count : {1, 2, 3, 5}) {
        for (const Index count : {0, 1, 4, 64, 1001}) {
            for (const Index grain_size : {1, 7, 64, 5000}) check_partitioning(thread_count, count, grain_size);
        }
    }
}

TEST_CASE("parallel_for rethrows an exception from any thread, and remains usable") {
    for (const int thread_count : {1, 2, 4}) {
        // The range of the first index, the range of the last index, and both.
        for (const std::vector<Index>& failing_indices : {std::vector<Index>{0}, {99}, {0, 99}}) {
            const auto body = [&](IndexRange range, int /*thread_index*/) {
                for (const Index index : failing_indices) {
                    if (index >= range.begin && index < range.end) throw std::domain_error("from body");
                }
            };
            CHECK_THROWS_WITH_AS(parallel_for(thread_count, 100, 1, body), "from body", std::domain_error);
            check_partitioning(thread_count, 100, 1);
        }
    }
}

}  // namespace
}  // namespace xg::detail
