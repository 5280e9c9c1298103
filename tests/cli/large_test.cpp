// xgrad convert, and out-of-core training.
#include "command.hpp"

#include <xgrad/io/array/npy.hpp>
#include <xgrad/xgrad.hpp>

namespace xg::test {
namespace {

/// Returns the `score` column of the output of `xgrad score`.
std::vector<double> parse_scores(const std::string& csv) {
    const Cells cells = parse_csv(csv);
    const auto column = static_cast<std::size_t>(std::ranges::find(cells[0], "score") - cells[0].begin());
    std::vector<double> scores;
    for (const auto& row : std::span(cells).subspan(1)) scores.push_back(std::stod(row.at(column)));
    return scores;
}

void check_close(const std::vector<double>& actual, const std::vector<double>& expected, double relative_tolerance) {
    REQUIRE(actual.size() == expected.size());
    CHECK(allclose(tensor(actual), tensor(expected), {.rtol = relative_tolerance, .atol = 1e-4}));
}

TEST_CASE_FIXTURE(Command, "convert preserves values, column names and categories") {
    Cells cells = make_parcels();
    cells[3][2] = "NA";
    cells[4][4] = "";
    write_file(format_csv(cells), "missing.csv");
    CHECK(run("xgrad convert - -o missing.npy --id order --label odd < missing.csv").get_metric("rows") == 400);

    const Tensor array = io::read_npy(directory / "missing.npy");
    REQUIRE(array.shape() == Shape{400, 5});
    const std::vector<float> last = to_vector<float>(select(array, 0, -1));
    CHECK(last == std::vector{std::stof(cells[400][1]), std::stof(cells[400][2]), std::stof(cells[400][3]),
                              cells[400][4] == "large" ? 0.0F : 1.0F, 1.0F});
    CHECK(sum(isnan(array)).item() == 2);

    const std::vector<double> expected = parse_scores(run_checked("xgrad score parcels.model missing.csv"));
    check_close(parse_scores(run_checked("xgrad score parcels.model missing.npy")), expected, 1e-4);
    CHECK(parse_csv(run_checked("xgrad reconstruct parcels.model missing.npy --only-missing"))[1].at(3) == cells[1][4]);

    const std::string flags = " --task anomaly --id order --label odd --epochs 3";
    run_checked("xgrad train missing.csv -o csv.model" + flags);
    run_checked("xgrad train missing.npy -o npy.model" + flags);
    const std::string scored = run_checked("xgrad score npy.model missing.csv");
    CHECK(scored.starts_with("order,"));
    check_close(parse_scores(scored), parse_scores(run_checked("xgrad score csv.model missing.csv")), 1e-3);
}

TEST_CASE_FIXTURE(Command, "convert preserves the precision of numbers with a large offset") {
    Cells cells{{"pressure", "flow"}};
    for (int row = 0; row < 100; ++row)
        cells.push_back({"1000000000." + std::to_string(10 + row * 7 % 89), std::to_string(row % 13)});
    write_file(format_csv(cells), "far.csv");
    run_checked("xgrad convert far.csv -o far.npy && xgrad train far.npy -o far.model --epochs 1");
    const Cells copied = parse_csv(run_checked("xgrad reconstruct far.model far.npy --only-missing"));
    for (std::size_t row = 1; row < cells.size(); ++row)
        CHECK(std::abs(std::stod(copied.at(row)[0]) - std::stod(cells[row][0])) < 1e-6);
}

TEST_CASE_FIXTURE(Command, "a file larger than --memory trains from the disk") {
    write_file(format_csv(make_parcels(100'000)), "many.csv");
    run_checked("xgrad convert many.csv -o many.npy --id order --label odd");
    const std::string train =
        "xgrad train many.npy -o many.model --task anomaly --memory 1 --epochs 1 --batch-size 512 --contamination "
        "0.02 ";
    const CommandResult trained = run(train + "--report many.html");
    CHECK(trained.err.contains("from the disk"));
    CHECK(trained.get_metric("rows") == 100'000);
    CHECK(trained.get_metric("ROC AUC") > 0.99);
    const std::vector<double> scores = parse_scores(run_checked("xgrad score many.model many.csv"));
    const auto outlier_count = std::ranges::count_if(
        scores, [threshold = trained.get_metric("threshold")](double score) { return score > threshold; });
    CHECK(std::abs(outlier_count - 2000) < 500);

    CHECK(run(train + "--window 3 --ignore weight").get_metric("columns") == 3);
    check_fails(train + "--quiet --categories width", {"convert", "width"});
}

TEST_CASE_FIXTURE(Command, "a corrupt converted file is rejected, as are invalid arguments of convert") {
    run_checked("xgrad convert parcels.csv -o good.npy --id order --label odd");
    const std::string good = read("good.npy");
    const auto check_train_and_score_fail = [&](const std::string& bytes, const std::string& fragment) {
        write_file(bytes, "bad.npy");
        check_fails("xgrad train bad.npy -o new.model --quiet", {"bad.npy", fragment});
        check_fails("xgrad score parcels.model bad.npy -o scores.csv", {"bad.npy", fragment});
    };
    check_train_and_score_fail(good.substr(0, good.size() - 10), "truncated");
    check_train_and_score_fail(std::string(good).replace(good.find("xgrad_table 1"), 13, "xgrad_table 2"),
                               "newer xgrad");
    const float invalid_category = 7;
    check_train_and_score_fail(
        std::string(good).replace(good.find('\n', 10) + 1 + 3 * sizeof invalid_category, sizeof invalid_category,
                                  reinterpret_cast<const char*>(&invalid_category), sizeof invalid_category),
        "categories");
    check_fails("cat good.npy | xgrad score parcels.model -", {"pipe"});

    write_file("a,b\n1,2\n3,4 kg\n5,6\n", "units.csv");
    check_fails("xgrad convert units.csv -o good.npy", {"line 3"});
    check_fails("xgrad convert good.npy -o good.npy", {"good.npy"});
    check_fails("xgrad convert parcels.csv -o parcels.txt", {".npy"}, 2);
}

}  // namespace
}  // namespace xg::test
