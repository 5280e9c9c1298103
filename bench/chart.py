"""Renders speedups as an SVG bar chart. The axis is logarithmic, and each bar starts at a ratio of 1."""
import html
import math

COLORS = ["#2a6fbb", "#d9822b", "#3d9970"]
WIDTH, PLOT_LEFT, PLOT_RIGHT, BAR_HEIGHT = 720, 120, 650, 16


def format_text(x: float, y: float, content: str, anchor: str = "start") -> str:
    return f'<text x="{x:.1f}" y="{y}" text-anchor="{anchor}">{html.escape(content)}</text>'


def format_rect(x: float, y: float, width: float, height: float, color: str) -> str:
    return f'<rect x="{x:.1f}" y="{y}" width="{width:.1f}" height="{height}" fill="{color}"/>'


def render_bar_chart(series: dict[str, dict[str, float]]) -> str:
    """`series` maps each legend entry to its speedup per workload."""
    ratios = [1.0, *(ratio for bars in series.values() for ratio in bars.values())]
    min_exponent = math.floor(math.log2(min(ratios)))
    max_exponent = max(1, math.ceil(math.log2(max(ratios))))

    def compute_x(ratio: float) -> float:
        return PLOT_LEFT + (PLOT_RIGHT - PLOT_LEFT) * (math.log2(ratio) - min_exponent) / (max_exponent - min_exponent)

    elements = [format_text(PLOT_LEFT, 22, "Speedup (peer time / xgrad time): above 1, xgrad is faster")]
    y = 34
    for name, color in zip(series, COLORS):
        elements += [format_rect(PLOT_LEFT, y, 12, 12, color), format_text(PLOT_LEFT + 18, y + 11, name)]
        y += 18
    top = y = y + 8
    for workload in dict.fromkeys(workload for bars in series.values() for workload in bars):
        y += 8
        elements.append(format_text(PLOT_LEFT - 10, y + 12, workload, "end"))
        for bars, color in zip(series.values(), COLORS):
            if workload in bars:
                start, end = sorted([compute_x(1), compute_x(bars[workload])])
                elements.append(format_rect(start, y, end - start, BAR_HEIGHT - 2, color))
                elements.append(format_text(end + 5, y + 12, f"{bars[workload]:.2f}×"))
                y += BAR_HEIGHT

    axis_elements = []
    for ratio in (2.0**exponent for exponent in range(min_exponent, max_exponent + 1)):
        axis_elements.append(format_rect(compute_x(ratio) - 0.5, top, 1, y + 8 - top, "#333" if ratio == 1 else "#ddd"))
        axis_elements.append(format_text(compute_x(ratio), y + 24, f"{ratio:.3g}×", "middle"))
    size_attributes = f'width="{WIDTH}" height="{y + 36}"'
    start_tag = f'<svg xmlns="http://www.w3.org/2000/svg" {size_attributes} font-family="sans-serif" font-size="13">'
    return "\n".join([start_tag, f'<rect {size_attributes} fill="white"/>', *axis_elements, *elements, "</svg>\n"])
