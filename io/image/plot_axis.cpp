#include <xgrad/io/image/plot_axis.hpp>
#include <xgrad/io/text/format.hpp>

#include <algorithm>
#include <cmath>

namespace xg::detail {
namespace {

/// A linear axis divides values by this factor, so that its length is finite for any doubles.
constexpr double axis_unit = 4;

/// Returns 1, 2 or 5 times a power of ten that divides `length` into at most 8 intervals.
double compute_tick_step(double length) {
    const double min_step = length / 8;
    const double power = std::pow(10.0, std::floor(std::log10(min_step)));
    for (const double digit : {1.0, 2.0, 5.0}) {
        if (digit * power >= min_step) return digit * power;
    }
    return 10 * power;
}

std::vector<double> list_multiples(double step, double low, double high) {
    std::vector<double> multiples;
    for (auto i = std::llround(std::ceil(low / step)); static_cast<double>(i) * step <= high; ++i) {
        multiples.push_back(static_cast<double>(i) * step);
    }
    return multiples;
}

/// Uses 6 significant digits if they are exact, so that 1e+09 stays short, and otherwise 13, which hides rounding
/// error.
std::string format_tick_label(double value) {
    const bool fits_six_digits = format_text("{:.12e}", value).contains("0000000e");
    return format_text("{:.{}g}", value, fits_six_digits ? 6 : 13);
}

}  // namespace

bool PlotAxis::is_drawable(double value, bool logarithmic) {
    return std::isfinite(value) && (!logarithmic || value > 0);
}

PlotAxis::PlotAxis(std::span<const double> values, bool logarithmic)
    : logarithmic_(logarithmic),
      has_only_integers_(std::ranges::all_of(values, [](double value) { return value == std::floor(value); })) {
    if (values.empty()) return;
    const auto [minimum, maximum] = std::ranges::minmax(values);
    low_ = transform(minimum);
    high_ = transform(maximum);
    // A range within rounding error is treated as a single value.
    const double size = std::max({std::abs(low_), std::abs(high_), logarithmic ? 1.0 : 0.0});
    double margin = 0.04 * (high_ - low_);
    if (high_ - low_ <= std::max(1e-11 * size, 1e-300)) margin = size > 1e-290 ? 0.1 * size : transform(1);
    low_ -= margin;
    high_ += margin;
}

double PlotAxis::get_fraction(double value) const { return (transform(value) - low_) / (high_ - low_); }

std::vector<PlotAxis::Tick> PlotAxis::compute_ticks() const {
    std::vector<Tick> ticks;
    for (const double value : compute_tick_values()) {
        if (!is_drawable(value, logarithmic_) || get_fraction(value) < 0 || get_fraction(value) > 1) continue;
        ticks.push_back({get_fraction(value), format_tick_label(value)});
    }
    return ticks;
}

double PlotAxis::transform(double value) const { return logarithmic_ ? std::log10(value) : value / axis_unit; }

std::vector<double> PlotAxis::compute_tick_values() const {
    const double length = high_ - low_;
    std::vector<double> values;
    if (logarithmic_ && length >= 1) {
        const double decades = std::max(1.0, compute_tick_step(length));
        for (const double exponent : list_multiples(decades, low_ - 1, high_)) {
            const double power = std::pow(10.0, exponent);
            values.push_back(power);
            if (length < 3) values.insert(values.end(), {2 * power, 5 * power});
        }
        return values;
    }
    const auto inverse_transform = [&](double end) {
        constexpr double max_magnitude = 8e307;
        return std::clamp(logarithmic_ ? std::pow(10.0, end) : end * axis_unit, -max_magnitude, max_magnitude);
    };
    const double low = inverse_transform(low_);
    const double high = inverse_transform(high_);
    if (high - low < 1e-305) return values;
    return list_multiples(std::max(compute_tick_step(high - low), has_only_integers_ ? 1.0 : 0.0), low, high);
}

}  // namespace xg::detail
