#pragma once

#include <span>
#include <string>
#include <vector>

namespace xg::detail {

/// An axis range that covers some values with a margin, and its tick positions.
class PlotAxis {
public:
    struct Tick {
        double fraction;
        std::string label;
    };

    /// Whether `value` is finite and, on a logarithmic axis, positive.
    static bool is_drawable(double value, bool logarithmic);

    /// All `values` must be drawable. The span may be empty.
    PlotAxis(std::span<const double> values, bool logarithmic);

    /// The relative position of `value` on the axis, from 0 to 1.
    double get_fraction(double value) const;
    std::vector<Tick> compute_ticks() const;

private:
    double transform(double value) const;
    std::vector<double> compute_tick_values() const;

    bool logarithmic_;
    bool has_only_integers_;
    /// The axis limits, in the units of `transform`.
    double low_ = 0;
    double high_ = 1;
};

}  // namespace xg::detail
