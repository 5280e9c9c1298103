#pragma once

#include <xgrad/autodiff/runtime/settings.hpp>

#include <future>
#include <utility>

namespace xg::test {

/// Calls `function` under `set_num_threads(thread_count)`. It runs on a new thread, because a thread whose parallel
/// region has stalled runs serially for a back-off interval.
template <class Function>
auto run_with_threads(int thread_count, Function function) {
    const int previous_thread_count = get_num_threads();
    set_num_threads(thread_count);
    auto result = std::async(std::launch::async, std::move(function));
    result.wait();
    set_num_threads(previous_thread_count);
    return result.get();
}

}  // namespace xg::test
