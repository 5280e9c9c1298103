// When a trace is run before the end of its call, so that it stays small.
#pragma once

#include <xgrad/autodiff/ir/dtype.hpp>

#include <cstddef>

namespace xg::detail {

/// The limits of a trace during one compiled call.
///
/// A call that overflows its trace with small ops is *long*. Its nodes don't fit in the CPU cache, and planning it
/// takes as long as dozens of eager calls. So a long call is traced in short segments for as long as these hit the plan
/// cache, as the segments of a regular loop do. Otherwise it continues eagerly.
class SplitPolicy {
public:
    static constexpr std::size_t max_value_count = 1 << 16;
    /// The size up to which a trace may always own inputs. An accelerator's is larger, because a split costs more.
    static constexpr Index min_owned_host_bytes = 1 << 18;
    static constexpr Index min_owned_accelerator_bytes = 1 << 26;

    explicit SplitPolicy(bool is_long_call = false) : is_long_call_(is_long_call) {}

    bool is_long_call() const { return is_long_call_; }
    std::size_t get_value_limit() const {
        return is_long_call_ ? segment_value_count : follows_read_ ? value_count_after_read : max_value_count;
    }
    /// Whether a trace at the value limit makes the call long, given the mean element count of its ops.
    bool has_small_ops(Index mean_step_size) const { return mean_step_size < (follows_read_ ? 1 << 8 : 1 << 12); }
    /// After a read the backward cache no longer applies, so the tracing of tiny ops stops paying off much sooner.
    void set_follows_read(bool follows_read) { follows_read_ = follows_read; }

    /// Counts a segment of a long call.
    void add_segment(bool is_cache_hit) { ++(is_cache_hit ? hit_count_ : miss_count_); }
    bool should_continue_eagerly() const { return miss_count_ > max_warm_up_miss_count + hit_count_ / hits_per_miss; }

private:
    static constexpr std::size_t segment_value_count = 1 << 10;
    static constexpr std::size_t value_count_after_read = 1 << 13;
    /// A loop's first segment is unique, and the one that repeats is planned on its second occurrence.
    static constexpr int max_warm_up_miss_count = 3;
    static constexpr int hits_per_miss = 8;

    bool is_long_call_;
    bool follows_read_ = false;
    int hit_count_ = 0;
    int miss_count_ = 0;
};

}  // namespace xg::detail
