#include <xgrad/io/text/format.hpp>
#include <xgrad/io/text/utf8.hpp>
#include <xgrad/io/text/xml_text.hpp>
#include <xgrad/tabular/report/html.hpp>

#include <algorithm>
#include <cmath>

namespace xg::train::report {
namespace {

constexpr std::string_view page_style = R"(
* { box-sizing: border-box }
body { margin: 0 auto; max-width: 1200px; padding: 28px 16px 40px; background: #f4f6f8; color: #1c2530;
  font: 15px/1.5 system-ui, sans-serif; overflow-wrap: anywhere }
h1 { margin: 0; font-size: 28px; line-height: 1.25 }
h2 { margin: 0; font-size: 18px }
h3 { margin: 18px 0 8px; font-size: 15px }
p { margin: 4px 0 14px; color: #52606d }
header p { max-width: 54em }
small, dt, th, figcaption { color: #52606d; font-size: 13px; font-weight: normal }
main, .metrics { display: grid; gap: 14px }
main { grid-template-columns: minmax(0, 1fr) }
.card-row { display: flex; flex-wrap: wrap; gap: 14px }
section { flex: 1 1 330px }
section, .metrics div { min-width: 0; padding: 16px; border: 1px solid #dde3e9; border-radius: 10px; background: white }
.metrics { grid-template-columns: repeat(auto-fit, minmax(150px, 1fr)) }
.metrics b { display: block; color: #0072b2; font-size: 26px; line-height: 1.3 }
.metrics small { display: block }
dl { display: grid; grid-template-columns: 5em minmax(0, 1fr); gap: 6px 12px; align-items: baseline; margin: 10px 0 0 }
dd { margin: 0; white-space: pre-line }
svg { display: block; width: 100%; max-width: 420px; height: auto; margin: auto }
.wide { overflow-x: auto } .wide svg { min-width: 640px; max-width: none }
circle { fill-opacity: .6 }
.meter { display: block; height: 6px; border-radius: 3px; background: #e8edf1; overflow: hidden }
.meter i { display: block; height: 100%; background: #d55e00 }
.errors div { display: flex; justify-content: space-between; gap: 12px; margin: 14px 0 4px }
.errors .meter { height: 22px }
.errors i { background: #9aa7b3 }
.errors .meter:first-of-type i { background: #0072b2 }
.errors p { margin: 20px 0 0; color: inherit }
.rows { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(420px, 100%), 1fr)); gap: 18px 36px }
table { width: 100%; border-collapse: collapse; table-layout: fixed; align-self: start; font-size: 14px }
caption { padding-bottom: 3px; border-bottom: 2px solid #dde3e9; text-align: left }
th, td { padding: 3px 8px 3px 0; text-align: left; vertical-align: top }
th:first-child { width: 28% }
th:last-child { width: 22% }
mark { padding: 1px 7px; border-radius: 9px; background: #fbe9dc; color: #9c4400; font-size: 12px; white-space: nowrap }
.images { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(160px, 45%), 1fr)); gap: 14px }
figcaption b { display: block }
figure { margin: 0 }
img { width: 49%; margin-right: 1%; aspect-ratio: 1; object-fit: contain; image-rendering: pixelated; vertical-align: top }
@media (max-width: 480px) {
  body { padding: 16px 8px } h1 { font-size: 22px } section, .metrics div { padding: 12px }
  dl { display: block } dd { margin-bottom: 8px }
}
@media print { body { background: none } section { break-inside: avoid } }
)";

/// Truncates UTF-8 `text` to `max_length` code points, and escapes it.
std::string truncate_and_escape(std::string_view text, std::size_t max_length) {
    const std::string_view prefix = detail::truncate_utf8(text, max_length);
    return detail::escape_xml(std::string(prefix)) + (prefix.size() < text.size() ? "…" : "");
}

}  // namespace

std::string escape_text(std::string_view text, std::size_t max_length) {
    return "<bdi>" + truncate_and_escape(text, max_length) + "</bdi>";
}

std::string format_number(double number) {
    if (std::isnan(number)) return "unknown";
    if (std::isinf(number)) return "too large";
    if (std::abs(number) >= 1000 && std::abs(number) < 1e9) return format_text("{:.0f}", number);
    return format_text("{:.4g}", number);
}

std::string format_integer(Index count) {
    return count < 1000 ? std::to_string(count) : format_text("{},{:03}", format_integer(count / 1000), count % 1000);
}

std::string format_count(Index count, std::string_view noun) {
    return format_text("{} {}{}", format_integer(count), noun, count == 1 ? "" : "s");
}

std::string format_percent(double fraction) {
    return fraction >= 0.0995 ? format_text("{:.0f}%", 100 * fraction) : format_text("{:.2g}%", 100 * fraction);
}

std::string render_meter(double fraction) {
    return format_text(R"(<span class="meter"><i style="width:{:.1f}%"></i></span>)",
                       fraction > 0 ? 100 * std::min(fraction, 1.0) : 0);
}

std::string render_card(std::string_view heading, std::string_view explanation, std::string_view body) {
    return format_text("<section>\n<h2>{}</h2>\n{}{}\n</section>\n", heading,
                       explanation.empty() ? "" : format_text("<p>{}</p>\n", explanation), body);
}

std::string render_card_row(std::string_view cards) {
    return format_text("<div class=\"card-row\">\n{}</div>\n", cards);
}

std::string render_page(std::string_view title, std::string_view body) {
    return format_text(R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; img-src data:">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>{}</title>
<style>{}</style>
</head>
<body>
{}</body>
</html>
)",
                       truncate_and_escape(title, 120), page_style, body);
}

}  // namespace xg::train::report
