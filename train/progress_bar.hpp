#pragma once

#include <xgrad/autodiff/ir/dtype.hpp>

#include <chrono>
#include <cstdio>
#include <string>

namespace xg::train {

/// Shows the progress of `total` steps. On a terminal it redraws one line in place. Otherwise it prints one line every
/// ten seconds, and one at the end.
class ProgressBar {
public:
    ProgressBar(std::string label, Index total, std::FILE* stream = stderr);
    ProgressBar(const ProgressBar&) = delete;
    ProgressBar& operator=(const ProgressBar&) = delete;
    /// Draws the last line.
    ~ProgressBar() { draw(true); }

    /// Adds `steps` completed steps. Drawing is rate-limited, so it can be called on every step.
    void advance(Index steps = 1);
    /// Sets the text after the bar, such as the latest loss.
    void set_status(std::string status) { status_ = std::move(status); }

private:
    using Clock = std::chrono::steady_clock;

    void draw(bool is_final) noexcept;

    std::string label_;
    std::string status_;
    Index total_;
    Index completed_ = 0;
    std::FILE* stream_;
    bool is_terminal_;
    Clock::time_point start_time_ = Clock::now();
    Clock::time_point last_draw_time_ = start_time_;
};

}  // namespace xg::train
