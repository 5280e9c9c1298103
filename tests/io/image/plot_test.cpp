#include "support/checks.hpp"
#include "support/temporary_directory.hpp"

#include <xgrad/io/image/plot.hpp>

#include <cfloat>

namespace {

struct PlotFiles : TemporaryDirectory {
    void draw(const xg::io::Plot& plot) {
        xg::io::write_plot(directory / "plot.svg", plot);
        svg = read_file(directory / "plot.svg");
    }

    /// Returns each substring of `svg` between `prefix` and `suffix`.
    std::vector<std::string> find_between(const std::string& prefix, const std::string& suffix) const {
        std::vector<std::string> found;
        for (auto offset = svg.find(prefix); offset != std::string::npos; offset = svg.find(prefix, offset)) {
            offset += prefix.size();
            found.push_back(svg.substr(offset, svg.find(suffix, offset) - offset));
        }
        return found;
    }

    std::string get_y_ticks() const {
        std::string labels;
        for (const std::string& label : find_between("\"end\">", "<")) labels += label + ' ';
        return labels;
    }

    std::string svg;
};

}  // namespace

TEST_SUITE("io") {
    TEST_CASE_FIXTURE(PlotFiles, "write_plot scales points and chooses round ticks") {
        // The plot area is 560 by 360, and the data spans 1 / 1.08 of each side.
        const std::vector<std::string> diagonal{"20.7,346.7 280.0,180.0 539.3,13.3"};
        draw({.series = {{.y = {0, 0.3, 0.6}}}});
        CHECK(find_between("points=\"", "\"") == diagonal);
        CHECK(get_y_ticks() == "0 0.1 0.2 0.3 0.4 0.5 0.6 ");
        CHECK(find_between("\"middle\">", "<") == std::vector<std::string>{"0", "1", "2"});

        draw({.series = {{.x = {1, 10, 100}, .y = {1e-4, 1e-2, 1}}}, .log_x = true, .log_y = true});
        CHECK(find_between("points=\"", "\"") == diagonal);
        CHECK(get_y_ticks() == "0.0001 0.001 0.01 0.1 1 ");
        draw({.series = {{.y = {0.1, 3}}}, .log_y = true});
        CHECK(get_y_ticks() == "0.1 0.2 0.5 1 2 ");
        draw({.series = {{.y = {0.3, 0.6}}}, .log_y = true});
        CHECK(get_y_ticks() == "0.3 0.35 0.4 0.45 0.5 0.55 0.6 ");
        draw({.series = {{.y = {0, 3e9}}}});
        CHECK(get_y_ticks() == "0 5e+08 1e+09 1.5e+09 2e+09 2.5e+09 3e+09 ");
        draw({.series = {{.y = {10'000'001, 10'000'002}}}});
        CHECK(get_y_ticks() == "10000001 10000002 ");
    }

    TEST_CASE_FIXTURE(PlotFiles, "write_plot draws bars from the baseline between their edges") {
        xg::io::Plot plot{
            .series = {{.x = {0, 1, 4}, .y = {2, 1}, .mark = xg::io::Mark::bars}}, .width = 108, .height = 216};
        draw(plot);
        CHECK(svg == xg::io::to_svg(plot));
        CHECK(svg.contains("M4.0 208.0H29.0V8.0H4.0z"));
        CHECK(svg.contains("M29.0 208.0H104.0V108.0H29.0z"));
        plot.log_y = true;
        draw(plot);
        CHECK(svg.contains("M29.0 208.0H104.0V108.0H29.0z"));
        plot.series[0].x.pop_back();
        CHECK(xg::test::throws_error([&] { draw(plot); }, "write_plot", {"one more x than y"}));
        CHECK(xg::test::throws_error([&] { draw({.width = 0}); }, "write_plot", {"0 by 360"}));
    }

    TEST_CASE_FIXTURE(PlotFiles, "write_plot leaves gaps at values that cannot be drawn") {
        draw({.series = {{.y = {1, 2, xg::test::nan, 3, 0, 4, 5, xg::test::inf}}}, .log_y = true});
        CHECK(find_between("<polyline", "/>").size() == 2);
        CHECK(find_between("<circle", "/>").size() == 1);
        draw({.series = {{.name = "dots", .y = {1, -2, 3}, .mark = xg::io::Mark::points}}});
        CHECK(find_between("<polyline", "/>").empty());
        CHECK(find_between("<circle", "/>").size() == 4);  // one is the legend's
    }

    TEST_CASE_FIXTURE(PlotFiles, "write_plot keeps extreme ranges inside the plot area") {
        const std::vector<xg::test::Numbers> ranges{{},
                                                    {0},
                                                    {5, 5},
                                                    {1, 1 + DBL_EPSILON},
                                                    {1, 1 + 1e-10},
                                                    {5e-324, 1e-323},
                                                    {DBL_MAX},
                                                    {1e-299},
                                                    {5e-324, DBL_MAX},
                                                    {-DBL_MAX, DBL_MAX},
                                                    {1e-300, 3e-300},
                                                    {1e18, 1e18 + 1e8}};
        for (const bool log_y : {false, true}) {
            for (const auto& y : ranges) {
                draw({.series = {{.y = y, .mark = xg::io::Mark::points}}, .log_y = log_y});
                INFO(svg);
                CHECK(find_between("nan", "\"").size() + find_between("inf", "\"").size() == 0);
                CHECK(find_between("\"end\">", "<").size() <= 10);
                for (const std::string& pixel : find_between("cy=\"", "\""))
                    CHECK(std::abs(std::stoi(pixel) - 180) < 180);
            }
        }
    }

    TEST_CASE_FIXTURE(PlotFiles, "write_plot escapes markup and invalid characters") {
        draw({.title = "<b>a & b</b>",
              .x_label = "µs {0}",
              .y_label = "]]>\x01\xFF\uFFFF",
              .series = {{.name = "<i>"}}});
        CHECK(find_between("font-size=\"16\">", "</text>").at(0) == "&#60;b&#62;a &#38; b&#60;/b&#62;");
        CHECK(find_between("rotate(-90)\">", "</text>").at(0) == "]]&#62;\uFFFD\uFFFD\uFFFD");
        CHECK(find_between(">µs {0}<", ">").size() == 1);
        CHECK(find_between(">&#60;i&#62;<", ">").size() == 1);
    }

    TEST_CASE_FIXTURE(PlotFiles, "write_plot widens the image for a long title") {
        draw({.title = std::string(200, 'x')});
        CHECK(std::stoi(find_between("width=\"", "\"").at(0)) >= 200 * 8);
    }

    TEST_CASE_FIXTURE(PlotFiles, "write_plot rejects x and y of different lengths") {
        const xg::io::Plot plot{.series = {{.name = "loss", .x = {1, 2}, .y = {1, 2, 3}}}};
        CHECK(xg::test::throws_error([&] { draw(plot); }, "write_plot", {"'loss'", "2 x and 3 y"}));
        CHECK(count_files() == 0);
    }
}
