#include <xgrad/train/interrupt.hpp>

#include <atomic>
#include <csignal>
#include <mutex>

namespace xg::train {
namespace {

std::atomic<bool> was_interrupted = false;
static_assert(std::atomic<bool>::is_always_lock_free, "a signal handler sets it");

std::mutex guards_mutex;
int guard_count = 0;
struct sigaction previous_action{};

}  // namespace

InterruptGuard::InterruptGuard() {
    const std::scoped_lock lock(guards_mutex);
    if (guard_count++ > 0) return;
    was_interrupted = false;
    struct sigaction action{};
    action.sa_handler = [](int) { was_interrupted = true; };
    action.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);
    sigemptyset(&action.sa_mask);
    sigaction(SIGINT, &action, &previous_action);
}

InterruptGuard::~InterruptGuard() {
    const std::scoped_lock lock(guards_mutex);
    if (--guard_count == 0) sigaction(SIGINT, &previous_action, nullptr);
}

bool InterruptGuard::interrupted() const { return was_interrupted; }

}  // namespace xg::train
