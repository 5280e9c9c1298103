#include <xgrad/autodiff/support/error.hpp>
#include <xgrad/io/text/format.hpp>
#include <xgrad/train/progress_bar.hpp>

#include <unistd.h>

#include <algorithm>

namespace xg::train {

ProgressBar::ProgressBar(std::string label, Index total, std::FILE* stream)
    : label_(std::move(label)), total_(total), stream_(stream), is_terminal_(isatty(fileno(stream)) != 0) {
    if (total < 0) detail::fail("ProgressBar", "total must not be negative, but is ", total);
    if (is_terminal_) draw(false);
}

void ProgressBar::advance(Index steps) {
    using namespace std::chrono_literals;
    completed_ = std::clamp<Index>(completed_ + steps, 0, total_);
    if (Clock::now() - last_draw_time_ >= (is_terminal_ ? 50ms : 10s)) draw(false);
}

void ProgressBar::draw(bool is_final) noexcept try {
    last_draw_time_ = Clock::now();
    const double seconds = std::chrono::duration<double>(last_draw_time_ - start_time_).count();
    const std::string count = format_text("{:>{}}/{}", completed_, std::to_string(total_).size(), total_);
    const std::string details = format_text("{}  {:.1f} s{}{}", count, seconds, status_.empty() ? "" : "  ", status_);

    std::string line = format_text("{}  {}", label_, details);
    if (is_terminal_) {
        constexpr Index width = 24;
        const Index filled = total_ == 0 ? width : width * completed_ / total_;
        line = format_text("\r\x1b[K{}  {:█<{}}{:░<{}}  {}", label_, "", filled, "", width - filled, details);
        // Disables line wrapping, so that a line wider than the terminal can still be overwritten.
        if (!is_final) line = format_text("\x1b[?7l{}\x1b[?7h", line);
    }
    if (is_final || !is_terminal_) line += '\n';
    std::fputs(line.c_str(), stream_);
    std::fflush(stream_);
} catch (const std::bad_alloc&) {
    // The destructor may draw while a std::bad_alloc unwinds the stack, so a failed draw is ignored.
}

}  // namespace xg::train
