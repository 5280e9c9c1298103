// The test program replaces operator new, so that it can count allocations and inject failures.
#pragma once

#include <cstddef>
#include <new>

namespace xg::test {

/// The number of calls to any form of operator new, on all threads.
std::size_t get_allocation_count();

template <class Function>
std::size_t count_allocations(const Function& function) {
    const std::size_t initial_count = get_allocation_count();
    function();
    return get_allocation_count() - initial_count;
}

/// In this scope, operator new succeeds `success_count` times and then fails `failure_count` times. The memory pool
/// recycles nothing on this thread meanwhile, so each pool allocation calls operator new.
class AllocationFailureScope {
public:
    static constexpr std::size_t unlimited = std::size_t{1} << 30;

    explicit AllocationFailureScope(std::size_t success_count, std::size_t failure_count = unlimited);
    AllocationFailureScope(const AllocationFailureScope&) = delete;
    AllocationFailureScope& operator=(const AllocationFailureScope&) = delete;
    ~AllocationFailureScope();

    /// Whether an allocation has failed in this scope.
    bool has_failed() const { return get_allocation_count() > first_failure_index_; }

private:
    std::size_t first_failure_index_;
    std::size_t previous_cache_limit_;
};

/// Calls `test_body(run_with_failure)` with failures starting at allocation 0, `stride`, 2 * `stride` and so on, until
/// a run has no failure. `run_with_failure(function)` calls `function` with those failures injected, and returns
/// whether it threw `std::bad_alloc`.
template <class TestBody>
void for_each_allocation_failure(const TestBody& test_body,
                                 std::size_t failure_count = AllocationFailureScope::unlimited,
                                 std::size_t stride = 1) {
    bool has_failed = true;
    std::size_t success_count = 0;
    while (has_failed) {
        test_body([&](const auto& function) {
            const AllocationFailureScope failure_scope(success_count, failure_count);
            try {
                function();
            } catch (const std::bad_alloc&) {
                return true;
            }
            has_failed = failure_scope.has_failed();
            return false;
        });
        success_count += stride;
    }
}

}  // namespace xg::test
