#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

namespace xg::io {

/// How a series is drawn.
enum class Mark : std::uint8_t { line, points, bars };
/// The position of the legend.
enum class Legend : std::uint8_t { right, below };

/// One line, scatter or bar series. `xg::to_vector<double>` converts a tensor to `x` or `y`.
struct Series {
    /// Shown in the legend, unless it is empty.
    std::string name{};
    /// Defaults to 0, 1, 2 and so on. For bars, the bin edges: one more than `y` has values.
    std::vector<double> x{};
    std::vector<double> y{};
    Mark mark = Mark::line;
};

/// One or more series on shared axes.
struct Plot {
    std::string title{};
    std::string x_label{};
    std::string y_label{};
    std::vector<Series> series{};
    bool log_x = false;
    bool log_y = false;
    /// The size of the plot area in pixels, excluding labels and the legend.
    int width = 560;
    int height = 360;
    Legend legend = Legend::right;
};

/// Atomically writes `plot` as SVG. NaN, infinite and, on a logarithmic axis, non-positive values leave a gap. Titles,
/// labels and names are escaped, and never interpreted as markup.
void write_plot(const std::filesystem::path& path, const Plot& plot);
/// Returns the SVG that `write_plot` would write, which can be embedded in HTML.
std::string to_svg(const Plot& plot);

}  // namespace xg::io
