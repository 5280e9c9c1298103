#include <xgrad/autodiff/cpu/threading/fork_detection.hpp>

#include <pthread.h>
#include <unistd.h>
#if __has_include(<sys/single_threaded.h>)
#include <sys/single_threaded.h>
#endif

#include <cstdint>
#include <fstream>
#include <sstream>
#include <string>

namespace xg::detail::cpu {
namespace {

enum class ThreadPoolState : std::uint8_t { unknown, usable, possibly_lost };
constinit thread_local ThreadPoolState thread_pool_state = ThreadPoolState::unknown;
constinit thread_local bool had_threads_before_fork = false;

bool may_have_created_threads() {
#if __has_include(<sys/single_threaded.h>)
    return __libc_single_threaded == 0;
#else
    return true;
#endif
}

/// Whether this is the main thread of a process that has not called `exec` since its `fork`.
bool is_forked_main_thread() {
    if (::gettid() != ::getpid()) return false;
    std::string line;
    std::getline(std::ifstream("/proc/self/stat"), line, '\0');
    // The kernel's flags are the seventh field after the command's name, which is in parentheses.
    std::istringstream fields(line.substr(line.rfind(')') + 1));
    std::string skipped_field;
    for (int i = 0; i < 6; ++i) fields >> skipped_field;
    constexpr unsigned long forked_without_exec = 0x40;  // PF_FORKNOEXEC
    unsigned long flags = 0;
    return fields >> flags && (flags & forked_without_exec) != 0;
}

// The handlers are registered at load time, because the program may fork before its first op.
[[maybe_unused]] const int atfork_status =
    ::pthread_atfork([] { had_threads_before_fork = may_have_created_threads(); }, nullptr,
                     [] {
                         if (had_threads_before_fork) thread_pool_state = ThreadPoolState::possibly_lost;
                         if (thread_pool_state == ThreadPoolState::unknown) thread_pool_state = ThreadPoolState::usable;
                     });

}  // namespace

bool may_have_lost_thread_pool() {
    // The handlers miss a fork that precedes them: in a static initializer, or before `dlopen` loads xgrad.
    if (thread_pool_state == ThreadPoolState::unknown) {
        thread_pool_state = may_have_created_threads() && is_forked_main_thread() ? ThreadPoolState::possibly_lost
                                                                                  : ThreadPoolState::usable;
    }
    return thread_pool_state == ThreadPoolState::possibly_lost;
}

}  // namespace xg::detail::cpu
