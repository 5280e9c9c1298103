#include "support/checks.hpp"
#include "support/temporary_directory.hpp"

#include <xgrad/io.hpp>
#include <xgrad/io/array/npy.hpp>
#include <xgrad/train.hpp>
#include <xgrad/xgrad.hpp>

#include <xtl/xbase64.hpp>

namespace {

using xg::test::text;

struct ReportFixture : TemporaryDirectory {
    void train_and_report(const std::filesystem::path& file, xg::train::LoadTableOptions options = {},
                          const xg::train::ReportOptions& report = {}) {
        options.keep_ids = true;
        table = xg::train::load_table(file, options);
        model = xg::train::TableModel::train(table, recipe, {.log = nullptr});
        write_html(report);
    }

    void write_html(const xg::train::ReportOptions& report) {
        xg::train::write_report(directory / "report.html", *model, table, report);
        html = read_file(directory / "report.html");
    }

    int count_occurrences(const std::string& substring) const {
        int count = 0;
        for (auto offset = html.find(substring); offset != std::string::npos; offset = html.find(substring, offset + 1))
            ++count;
        return count;
    }

    std::string extract_between(const std::string& prefix, const std::string& suffix) const {
        REQUIRE(html.contains(prefix));
        const auto start = html.find(prefix) + prefix.size();
        return html.substr(start, html.find(suffix, start) - start);
    }

    /// Checks that the page is complete, and that every chart has finite numbers.
    void check_complete() const {
        CHECK(count_occurrences("<svg") >= 3);
        CHECK(html.contains("<circle"));
        CHECK(html.contains("stroke=\"white\""));
        for (const char* token : {"nan", "inf ", "inf\"", "inf<", "inf%"}) CHECK_FALSE(html.contains(token));
        CHECK(html.ends_with("</html>\n"));
    }

    xg::train::Recipe recipe{.latent = 2, .hidden = std::vector<xg::Index>{8}, .members = 1, .epochs = 2};
    xg::train::Table table;
    std::optional<xg::train::TableModel> model;
    std::string html;
};

/// Returns a CSV file of inlier orders, some with a missing weight.
std::string make_orders_csv(int row_count) {
    std::string csv = "order,price,weight,size,shop,bad\n";
    for (int i = 0; i < row_count; ++i) {
        csv += text("o", i, ',', 100 + i % 37, ".5,", i % 11 == 0 ? "" : text(i % 37, ".25"), ',', i % 23, ".5,",
                    i % 2 == 0 ? "north" : "south", ",0\n");
    }
    return csv;
}

}  // namespace

TEST_SUITE("tabular") {
    TEST_CASE_FIXTURE(ReportFixture, "write_report lists the highest-scoring row and its column, in original units") {
        train_and_report(write_file(make_orders_csv(300) + "strange,98765.21,3.25,4.5,north,1\n"),
                         {.id = "order", .label = "bad"});
        check_complete();
        const std::string top_row = extract_between("<caption>", "</table>");
        CHECK(top_row.starts_with("<b><bdi>strange</bdi>"));
        CHECK(extract_between("<tr><td>", "</b>").starts_with("<bdi>price</bdi></td><td><b>98765.2"));
        CHECK(extract_between("ROC AUC<b>", "<") == "1.0000");
        const xg::Tensor validation_values =
            xg::narrow(table.values, 0, table.training_rows, table.size() - table.training_rows);
        CHECK(std::stod(extract_between("Error<b>", "<")) / reconstruction_error(*model, validation_values) ==
              doctest::Approx(1).epsilon(1e-3));

        const auto test = xg::train::load_table_as(
            write_file(make_orders_csv(4) + "x,110.5,10.25,10.5,west,1\n", "test"), table.schema);
        write_html({.test = &test});
        CHECK(html.contains("on 5 test rows"));
        CHECK(html.contains("not seen in training"));
        CHECK(std::stod(extract_between("Error<b>", "<")) / reconstruction_error(*model, test.values) ==
              doctest::Approx(1).epsilon(1e-3));
    }

    TEST_CASE_FIXTURE(ReportFixture, "write_report escapes and truncates user text") {
        std::string csv = "id,<script>a,b,<img src=x>" + std::string(3000, 'w') + "\n";
        for (int i = 0; i < 60; ++i)
            csv += text("</table><script>", i, ',', i, ".5,", i % 7, ".5,<script>&", i % 2, '\n');
        std::string title = "</title><script>{}\xff";
        for (int i = 0; i < 5000; ++i) title += "é";
        train_and_report(write_file(csv), {.id = "id"}, {.title = title});
        for (const char* markup : {"<script", "<img", "\xff", "url(", "@import"}) CHECK_FALSE(html.contains(markup));
        CHECK(count_occurrences("http:") == count_occurrences("xmlns=\"http:"));
        CHECK(extract_between("<title>", "</title>").starts_with("&#60;/title&#62;&#60;script&#62;{}\uFFFDé"));
        CHECK(extract_between("<title>", "</title>").ends_with("éé…"));
        CHECK_FALSE(html.contains(std::string(200, 'w')));
    }

    TEST_CASE_FIXTURE(ReportFixture,
                      "write_report has bounded size, is deterministic, and leaves the default generator unchanged") {
        recipe.epochs = 1;
        train_and_report(write_file(make_orders_csv(20'000)), {.id = "order", .label = "bad"});
        check_complete();
        CHECK(html.size() < 200'000);
        const std::string first = html;
        const xg::Tensor state = xg::default_generator().get_state();
        write_html({});
        CHECK(html == first);
        CHECK(xg::equal(state, xg::default_generator().get_state()));
    }

    TEST_CASE_FIXTURE(ReportFixture, "write_report accepts tiny and degenerate tables") {
        recipe.epochs = 1;
        for (const xg::Index latent : {1, 2}) {
            recipe.latent = latent;
            for (const char* csv : {"x\n1.5\n2.5\n4.5\n", "x,y\n1.5,2\n2.5,\n4.5,1e30\n"}) {
                train_and_report(write_file(csv), {.validation = 0});
                check_complete();
                CHECK(html.contains("on 3 training rows"));
            }
        }
        for (const char* csv : {"x,y\n1,1\n1,1\n", "x,y\n1,1\n2,1\n1e300,1\n"}) {
            const auto test = xg::train::load_table_as(write_file(csv, "test"), table.schema);
            write_html({.test = &test});
            check_complete();
        }
        table.schema.columns[0].scale *= 2;
        CHECK(xg::test::throws_error([&] { write_html({}); }, "write_report", {"the model's columns"}));
        CHECK(read_file(directory / "report.html") == html);
    }

    TEST_CASE_FIXTURE(ReportFixture, "write_report renders grayscale, channels-first and channels-last images") {
        const xg::Generator generator(2);
        const xg::Tensor rgb = xg::floor(xg::rand({30, 3, 5, 6}, generator) * 1.9);
        const xg::Tensor grayscale = xg::select(rgb, 1, 0);
        for (const auto& [stored, expected] :
             {std::pair(grayscale, grayscale), {rgb, rgb}, {xg::permute(rgb, {0, 2, 3, 1}), rgb}}) {
            for (const auto scaling : {xg::train::Scaling::shared, xg::train::Scaling::each}) {
                xg::io::write_npy(directory / "images.npy", stored);
                train_and_report(directory / "images.npy", {.scaling = scaling});
                CHECK(count_occurrences("<img") == 36);
                const xg::Index row = std::stoi(extract_between("<figcaption><b>row <bdi>", "<")) - 1;
                CHECK(xtl::base64decode(extract_between("base64,", "\"")) ==
                      xg::io::to_png(xg::select(expected, 0, row)));
            }
        }
    }
}
