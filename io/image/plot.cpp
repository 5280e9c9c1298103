#include <xgrad/autodiff/support/error.hpp>
#include <xgrad/io/file/atomic_file.hpp>
#include <xgrad/io/image/plot.hpp>
#include <xgrad/io/image/plot_axis.hpp>
#include <xgrad/io/text/format.hpp>
#include <xgrad/io/text/xml_text.hpp>

#include <algorithm>
#include <array>
#include <cmath>

namespace xg::io {
namespace {

using detail::escape_xml;
using detail::PlotAxis;

/// An upper estimate in pixels, since the viewer chooses the font.
double estimate_text_width(std::string_view text) { return 7.5 * static_cast<double>(text.size()); }

struct PlotPoint {
    double x;
    double y;
};

/// Runs of consecutive drawable points. A bar is a segment of two opposite corners.
using Segments = std::vector<std::vector<PlotPoint>>;

bool is_drawable(const PlotPoint& point, const Plot& plot) {
    return PlotAxis::is_drawable(point.x, plot.log_x) && PlotAxis::is_drawable(point.y, plot.log_y);
}

Segments make_bars(const Series& series, const Plot& plot) {
    const auto get_edge = [&](std::size_t i) { return series.x.empty() ? static_cast<double>(i) - 0.5 : series.x[i]; };
    // A logarithmic axis has no zero, so its baseline is half the height of the plot's lowest bar.
    double baseline = plot.log_y ? HUGE_VAL : 0;
    for (const Series& entry : plot.series) {
        for (const double y : entry.y) {
            if (entry.mark == Mark::bars && y > 0) baseline = std::min(baseline, y / 2);
        }
    }
    Segments bars;
    for (std::size_t i = 0; i < series.y.size(); ++i) {
        const PlotPoint bottom{get_edge(i), baseline};
        const PlotPoint top{get_edge(i + 1), series.y[i]};
        if (is_drawable(bottom, plot) && is_drawable(top, plot)) bars.push_back({bottom, top});
    }
    return bars;
}

Segments make_segments(const Series& series, const Plot& plot) {
    if (!series.x.empty() && series.x.size() != series.y.size() + (series.mark == Mark::bars ? 1 : 0)) {
        detail::fail("write_plot", "the series '", series.name, "' has ", series.x.size(), " x and ", series.y.size(),
                     " y", series.mark == Mark::bars ? ", but bars need one more x than y" : "");
    }
    if (series.mark == Mark::bars) return make_bars(series, plot);
    Segments segments;
    bool after_gap = true;
    for (std::size_t i = 0; i < series.y.size(); ++i) {
        const PlotPoint point{series.x.empty() ? static_cast<double>(i) : series.x[i], series.y[i]};
        const bool is_visible = is_drawable(point, plot);
        if (is_visible && after_gap) segments.emplace_back();
        if (is_visible) segments.back().push_back(point);
        after_gap = !is_visible;
    }
    return segments;
}

PlotAxis make_axis(const std::vector<Segments>& series, double PlotPoint::* coordinate, bool logarithmic) {
    std::vector<double> values;
    for (const Segments& segments : series) {
        for (const auto& segment : segments) {
            for (const PlotPoint& point : segment) values.push_back(point.*coordinate);
        }
    }
    return {values, logarithmic};
}

/// Coordinates are pixels from the top left corner of the plot area. Labels and the legend lie outside that area.
class SvgPlot {
public:
    SvgPlot(const Plot& plot, const std::vector<Segments>& series)
        : width_(plot.width),
          height_(plot.height),
          top_(plot.title.empty() ? 12 : 44),
          legend_below_(plot.legend == Legend::below),
          x_(make_axis(series, &PlotPoint::x, plot.log_x)),
          y_(make_axis(series, &PlotPoint::y, plot.log_y)) {
        draw_axes();
        left_ += 28;
        draw_label(width_ / 2, -16, plot.title, R"(text-anchor="middle" font-size="16")");
        draw_label(width_ / 2, height_ + 42, plot.x_label, R"(text-anchor="middle")");
        draw_label(-height_ / 2, 20 - left_, plot.y_label, R"svg(text-anchor="middle" transform="rotate(-90)")svg");
        widen_for_title(plot.title);
        for (std::size_t i = 0; i < series.size(); ++i) draw_series(plot.series[i], series[i], i);
    }

    std::string format_document() const {
        return format_text(
            R"(<svg xmlns="http://www.w3.org/2000/svg" width="{2}" height="{3}" viewBox="{0} {1} {2} {3}" )"
            R"(font-family="sans-serif" font-size="12">)"
            "\n"
            R"(<rect x="{0}" y="{1}" width="{2}" height="{3}" fill="white"/>)"
            "\n{4}</svg>\n",
            -left_, -top_, left_ + right_, top_ + std::max(height_ + 56, legend_y_), body_);
    }

private:
    template <class... Values>
    void append_element(std::format_string<const Values&...> pattern, const Values&... values) {
        body_.append(format_text(pattern, values...)).push_back('\n');
    }

    void draw_label(double x, double y, const std::string& text, std::string_view attributes) {
        if (!text.empty())
            append_element(R"(<text x="{:.1f}" y="{:.1f}" {}>{}</text>)", x, y, attributes, escape_xml(text));
    }

    void widen_for_title(const std::string& title) {
        const double half = estimate_text_width(title) * 16 / 12 / 2;
        left_ = std::max(left_, std::ceil(half - width_ / 2));
        right_ = std::max(right_, std::ceil(half + width_ / 2));
    }

    void draw_axes() {
        double previous_label_end = -HUGE_VAL;
        for (const auto& [fraction, text] : x_.compute_ticks()) {
            append_element(R"(<path d="M{:.1f} 0v{}" stroke="#e4e4e4"/>)", fraction * width_, height_);
            if (fraction * width_ - estimate_text_width(text) / 2 < previous_label_end) continue;
            draw_label(fraction * width_, height_ + 18, text, R"(text-anchor="middle")");
            previous_label_end = fraction * width_ + estimate_text_width(text) / 2 + 4;
        }
        for (const auto& [fraction, text] : y_.compute_ticks()) {
            append_element(R"(<path d="M0 {:.1f}h{}" stroke="#e4e4e4"/>)", (1 - fraction) * height_, width_);
            draw_label(-8, (1 - fraction) * height_ + 4, text, R"(text-anchor="end")");
            left_ = std::max(left_, 8 + estimate_text_width(text));
        }
        append_element(R"(<rect width="{}" height="{}" fill="none" stroke="#666"/>)", width_, height_);
    }

    void draw_series(const Series& series, const Segments& segments, std::size_t index) {
        // The Okabe-Ito colorblind-safe palette. Each further cycle through it uses another dash pattern.
        constexpr std::array colors{"#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000"};
        constexpr std::array dashes{"none", "7 4", "2 3"};
        append_element(R"(<g fill="{0}" stroke="{0}" stroke-dasharray="{1}">)", colors[index % colors.size()],
                       dashes[index / colors.size() % dashes.size()]);
        for (std::vector<PlotPoint> segment : segments) {
            for (PlotPoint& point : segment)
                point = {x_.get_fraction(point.x) * width_, (1 - y_.get_fraction(point.y)) * height_};
            draw_marks(segment, series.mark);
        }
        if (!series.name.empty()) draw_legend_entry(series);
        append_element("</g>");
    }

    void draw_legend_entry(const Series& series) {
        const double x = legend_below_ ? 0 : width_ + 14;
        const double y = legend_y_;
        if (series.mark == Mark::line) draw_marks({{x, y}, {x + 24, y}}, series.mark);
        if (series.mark == Mark::points) draw_marks({{x + 12, y}}, series.mark);
        if (series.mark == Mark::bars) draw_marks({{x + 6, y + 6}, {x + 18, y - 6}}, series.mark);
        draw_label(x + 30, y + 4, series.name, R"(fill="black" stroke="none")");
        right_ = std::max(right_, x + 42 + estimate_text_width(series.name));
        legend_y_ += 20;
    }

    /// A one-point line would be invisible, so it is drawn as a dot.
    void draw_marks(const std::vector<PlotPoint>& pixels, Mark mark) {
        if (mark == Mark::bars) {
            append_element(R"(<path d="M{:.1f} {:.1f}H{:.1f}V{:.1f}H{:.1f}z" stroke="white" stroke-width="0.5"/>)",
                           pixels[0].x, pixels[0].y, pixels[1].x, pixels[1].y, pixels[0].x);
            return;
        }
        if (mark == Mark::points || pixels.size() == 1) {
            for (const auto& [x, y] : pixels)
                append_element(R"(<circle cx="{:.1f}" cy="{:.1f}" r="2.5" stroke="none"/>)", x, y);
            return;
        }
        std::string points;
        for (const auto& [x, y] : pixels) points += format_text("{:.1f},{:.1f} ", x, y);
        points.pop_back();
        append_element(R"(<polyline points="{}" fill="none" stroke-width="1.8" stroke-linejoin="round"/>)", points);
    }

    double width_;
    double height_;
    double top_;
    bool legend_below_;
    PlotAxis x_;
    PlotAxis y_;
    std::string body_;
    /// The image's extent to the left and right of the plot area's left edge.
    double left_ = 0;
    double right_ = width_ + 32;
    double legend_y_ = legend_below_ ? height_ + 64 : 10;
};

}  // namespace

std::string to_svg(const Plot& plot) {
    if (plot.width < 1 || plot.height < 1) {
        detail::fail("write_plot", "width and height must be positive, not ", plot.width, " by ", plot.height);
    }
    std::vector<Segments> series;
    for (const Series& entry : plot.series) series.push_back(make_segments(entry, plot));
    return SvgPlot(plot, series).format_document();
}

void write_plot(const std::filesystem::path& path, const Plot& plot) {
    const std::string document = to_svg(plot);
    AtomicFile file(path, "write_plot");
    file.write(document);
    file.commit();
}

}  // namespace xg::io
