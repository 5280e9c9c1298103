#include "command.hpp"

#include <xgrad/autodiff/ops/host.hpp>
#include <xgrad/io/array/npy.hpp>
#include <xgrad/tabular/model/model.hpp>

#include <nlohmann/json.hpp>

#include <future>

namespace xg::test {
namespace {

using Names = std::vector<std::string>;

TEST_CASE_FIXTURE(Command, "train prints its metrics and the inferred column types") {
    const std::string command_line =
        "xgrad train parcels.csv -o new.model --task anomaly --id order --label odd --test parcels.csv";
    const CommandResult result = run(command_line + " --report new.html");
    CHECK(result.get_metric("rows") == 400);
    CHECK(result.get_metric("columns") == 4);
    CHECK(result.get_metric("ROC AUC") > 0.99);
    CHECK(result.get_metric("average precision") > 0.9);
    CHECK(result.err.contains("size"));
    CHECK(read("new.html").contains("P50"));
    CHECK(count_files() == 4);

    const auto model = train::TableModel::load(directory / "new.model");
    const double error =
        reconstruction_error(model, train::load_table_as(directory / "parcels.csv", model.schema()).values);
    CHECK(result.get_metric("test MSE") == doctest::Approx(error).epsilon(1e-5));

    const CommandResult quiet = run(command_line + " --json --quiet");
    CHECK(quiet.err.empty());
    CHECK(nlohmann::json::parse(quiet.out)["test_mse"] == error);
}

TEST_CASE_FIXTURE(Command, "info prints the recipe that train's flags set") {
    run_checked(
        "xgrad train parcels.csv -o new.model --ignore order,odd --latent 3 --hidden 010,5 --epochs 9 --epochs 2 "
        "--tied --activation tanh --optimizer sgd --momentum 0.5 --lr 0.001 --seed 7 --noise 0.25");
    const auto info = nlohmann::json::parse(run_checked("xgrad info new.model --json"));
    auto expected = nlohmann::json::parse(R"({"latent": 3, "hidden": [10, 5], "epochs": 2, "tied": true, "noise": 0.25,
        "activation": "tanh", "optimizer": "sgd", "momentum": 0.5, "lr": 0.001, "seed": 7})");
    for (const auto& field : expected.items()) CHECK(info["recipe"][field.key()] == field.value());
    CHECK(run("xgrad info new.model").get_metric("epochs") == 2);
}

TEST_CASE_FIXTURE(Command, "--precision bf16 trains nearly the same model, and info reports the effective precision") {
    const std::string train = "xgrad train parcels.csv -o new.model --ignore order,odd --latent 16 --epochs 30";
    const double f32_error = run(train).get_metric("validation MSE");
    const double bf16_error = run(train + " --precision bf16").get_metric("validation MSE");
    const PrecisionScope scope(Precision::bf16);
    const bool supports_bf16 = product_precision() == Precision::bf16;
    CHECK((bf16_error != f32_error) == supports_bf16);
    CHECK(bf16_error == doctest::Approx(f32_error).epsilon(0.01));
    CHECK(nlohmann::json::parse(run_checked("xgrad info new.model --json"))["recipe"]["precision"] ==
          (supports_bf16 ? "bf16" : "f32"));
}

TEST_CASE_FIXTURE(Command, "the model is independent of the thread count and of gzipped standard input") {
    run_checked(
        "gzip -c parcels.csv | xgrad train - -o new.model --task anomaly --id order --label odd --latent 2 --threads "
        "1");
    CHECK((read("new.model") == read("parcels.model")));
}

TEST_CASE_FIXTURE(Command, "score flags the injected outliers and names their column") {
    const CommandResult result = run("xgrad score parcels.model parcels.csv --contamination 0.02 --top 1");
    const Cells scores = parse_csv(result.out);
    REQUIRE(scores.size() == 401);
    CHECK(scores[0] == Names{"order", "score", "outlier", "column_1", "share_1"});
    int height_first_count = 0;
    for (std::size_t row = 1; row < scores.size(); ++row) {
        CHECK(scores[row][0] == "P" + std::to_string(row));
        CHECK(scores[row][2] == (row % 50 == 0 ? "1" : "0"));
        height_first_count += row % 50 == 0 && scores[row][3] == "height";
    }
    CHECK(height_first_count >= 5);
    CHECK(result.err.contains("ROC AUC 1\n"));
    CHECK(run("xgrad score parcels.model parcels.csv -o scores.tsv").get_metric("ROC AUC") == 1);
    CHECK(read("scores.tsv").starts_with("order\tscore\toutlier\t"));
}

TEST_CASE_FIXTURE(Command, "input columns are matched by name, and rows without an id are numbered") {
    Cells reordered;
    for (const auto& row : make_parcels()) reordered.push_back({row[4], "extra", row[3], row[2], row[1]});
    reordered[0] = {"SIZE", "note", " Weight", "height", "width"};
    write_file(format_csv(reordered), "moved.csv");
    const std::string scores = run_checked("xgrad score parcels.model moved.csv");
    CHECK(scores == run_checked("xgrad score parcels.model parcels.csv --id ''"));
    CHECK(parse_csv(scores).back()[0] == "400");
    check_fails("cut -d, -f1-3,5 parcels.csv | xgrad score parcels.model -", {"weight"});
    check_fails("xgrad score parcels.model moved.csv --label odd", {"odd"});
}

TEST_CASE_FIXTURE(Command, "TableModel workers on several threads reproduce the command's scores exactly") {
    const Cells rows = make_parcels(20'000);
    write_file(format_csv(rows), "many.csv");
    const Cells printed = parse_csv(run_checked("xgrad score parcels.model many.csv"));
    REQUIRE(printed.size() == rows.size());

    const auto model = train::TableModel::load(directory / "parcels.model");
    const Elements<float> values(train::load_table_as(directory / "many.csv", model.schema()).values);
    constexpr std::size_t thread_count = 4;
    const auto count_differences = [&](std::size_t first) {
        auto worker = model.worker();
        int difference_count = 0;
        for (std::size_t row = first; row + 1 < rows.size(); row += thread_count) {
            float score = 0;
            worker.score({values.data() + 4 * row, 4}, {&score, 1});
            difference_count += score != std::stof(printed[row + 1][1]) || printed[row + 1][0] != rows[row + 1][0];
        }
        return difference_count;
    };
    std::vector<std::future<int>> results;
    for (std::size_t first = 0; first < thread_count; ++first)
        results.push_back(std::async(std::launch::async, count_differences, first));
    for (auto& result : results) CHECK(result.get() == 0);
}

TEST_CASE_FIXTURE(Command, "encode followed by decode equals reconstruct, through CSV or npy") {
    run_checked("xgrad train parcels.csv -o new.model --id order --ignore odd --latent 2");
    const std::string reconstructed = run_checked("xgrad reconstruct new.model parcels.csv");
    CHECK(parse_csv(run_checked("xgrad encode new.model parcels.csv"))[0] == Names{"order", "code_1", "code_2"});
    CHECK(run_checked("xgrad encode new.model parcels.csv | xgrad decode new.model -") == reconstructed);
    CHECK(run_checked("xgrad encode new.model parcels.csv -o codes.npy && xgrad decode new.model codes.npy") ==
          run_checked("xgrad reconstruct new.model parcels.csv --id ''"));
    CHECK(io::read_npy(directory / "codes.npy").shape() == Shape{400, 2});

    const Cells cells = parse_csv(reconstructed);
    CHECK(cells[0] == Names{"order", "width", "height", "weight", "size"});
    CHECK(std::stod(cells[1][3]) == doctest::Approx(std::stod(make_parcels()[1][3])).epsilon(0.1));
    check_fails("printf 'code_1,code_2\\n1,\\n' | xgrad decode new.model -", {"line 2", "code_2"});
    check_fails("xgrad reconstruct new.model parcels.csv -o rows.npy", {"size", "CSV"});
}

TEST_CASE_FIXTURE(Command, "reconstruct --only-missing imputes missing values and copies the other cells verbatim") {
    write_file("note,width,height,weight,size\nfirst,12.50,,1275,small\n,028,56.5,2825,NA\n", "missing.csv");
    Cells imputed = parse_csv(run_checked("xgrad reconstruct parcels.model missing.csv --only-missing"));
    REQUIRE(imputed.size() == 3);
    CHECK(std::abs(std::stod(std::exchange(imputed[1][2], "")) - 25.5) < 5);
    CHECK(format_csv(imputed) == "note,width,height,weight,size\nfirst,12.50,,1275,small\n,028,56.5,2825,large\n");
}

TEST_CASE_FIXTURE(Command, "output for a file without a header reads back with the same rows") {
    run_checked("tail -n +2 parcels.csv | cut -d, -f2-4 > bare.csv && xgrad train bare.csv -o new.model --epochs 1");
    CHECK(run_checked("xgrad reconstruct new.model bare.csv").starts_with("column_1,column_2,column_3\n"));
    CHECK(run_checked("xgrad reconstruct new.model bare.csv --only-missing | xgrad score new.model -") ==
          run_checked("xgrad score new.model bare.csv"));
}

TEST_CASE_FIXTURE(Command, "a missing-value token in an id or an unused column is copied verbatim") {
    write_file("order,width,height,weight,size,note\nNA,12,24,1200,small,n/a\n999,12,24,1200,small,\n", "names.csv");
    CHECK(run_checked("xgrad reconstruct parcels.model names.csv --only-missing --missing 999") == read("names.csv"));
    CHECK(parse_csv(run_checked("xgrad score parcels.model names.csv"))[1][0] == "NA");
}

TEST_CASE_FIXTURE(Command, "--json writes an object per row") {
    write_file("order,width,height,weight,size\n\"a \"\"b\"\"\\\n=c\",12,24.5,1225,small\n", "one.csv");
    const auto row = nlohmann::json::parse(run_checked("xgrad score parcels.model one.csv --json"));
    CHECK(row["order"] == "a \"b\"\\\n=c");
    CHECK(row["outlier"] == 0);
    CHECK(row["score"].get<float>() ==
          std::stof(parse_csv(run_checked("xgrad score parcels.model one.csv --id ''"))[1][1]));
}

TEST_CASE_FIXTURE(Command, "CSV output escapes ids, names and categories that a spreadsheet would evaluate") {
    Cells rows = make_parcels();
    rows[0][2] = "@height";
    for (std::size_t row = 1; row < rows.size(); ++row) {
        rows[row][0] = "=1+" + std::to_string(row);
        rows[row][4] = "-" + rows[row][4];
    }
    write_file(format_csv(rows), "formulas.csv");
    run_checked("xgrad train formulas.csv -o new.model --id order --epochs 1");
    for (const std::string subcommand : {"score", "encode", "reconstruct", "reconstruct --only-missing"}) {
        const std::string csv = run_checked("xgrad " + subcommand + " new.model formulas.csv");
        CHECK(csv.contains("\n'=1+400,"));
        for (const char* formula : {"\n=", ",=", ",@", ",-small", ",-large"}) CHECK(!csv.contains(formula));
    }
}

}  // namespace
}  // namespace xg::test
