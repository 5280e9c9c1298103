// The process-wide state of the tapes, by which an op on one thread is ordered against a tape on another.
#pragma once

#include <atomic>
#include <cstdint>

namespace xg::detail {

/// A logical time, which advances whenever a tape opens, pauses, resumes or closes on any thread.
using Epoch = std::uint64_t;

/// The epoch and the number of threads with an open tape, in one word, so that one atomic operation updates both.
/// Relaxed order is enough: whatever passes a tensor between threads also orders their accesses to this word.
class alignas(64) TapeClock {
public:
    Epoch get_epoch() const { return word_.load(std::memory_order_relaxed) >> count_bits; }
    int get_thread_count() const { return static_cast<std::uint16_t>(word_.load(std::memory_order_relaxed)); }

    /// Returns the new epoch.
    Epoch advance(int thread_count_change = 0) {
        const auto step = static_cast<std::uint64_t>((std::int64_t{1} << count_bits) + thread_count_change);
        return (word_.fetch_add(step, std::memory_order_relaxed) + step) >> count_bits;
    }

private:
    static constexpr int count_bits = 16;

    std::atomic<std::uint64_t> word_ = 0;
};

extern constinit TapeClock tape_clock;

}  // namespace xg::detail
