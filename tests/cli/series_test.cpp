#include "command.hpp"

#include <xgrad/autodiff/ops/host.hpp>
#include <xgrad/io/text/format.hpp>
#include <xgrad/tabular/model/model.hpp>

#include <fstream>
#include <random>

namespace xg::test {
namespace {

constexpr int spike_row = 700;

double get_true_wave(int row) { return std::sin(row * 0.4); }

/// Returns the columns time, wave, slow, phase (a category) and odd. odd labels a constant segment, a segment of triple
/// frequency, two negated rows and a spike.
Cells make_sensor_log(int row_count = 1000) {
    std::mt19937 engine(1);
    const auto sample_noise = [&] { return 0.1 * (static_cast<double>(engine() % 1000) / 1000 - 0.5); };
    Cells cells{{"time", "wave", "slow", "phase", "odd"}};
    for (int row = 0; row < row_count; ++row) {
        double wave = get_true_wave(row);
        if (row > 200 && row < 212) wave = get_true_wave(200);
        if (row > 400 && row < 412) wave = get_true_wave(400 + 3 * (row - 400));
        if (row == 554 || row == 601) wave = -wave;
        if (row == spike_row) wave += 30;
        cells.push_back({format_text("2024-01-{:02} {:02}:{:02}", 1 + row / 1440, row / 60 % 24, row % 60),
                         format_text("{:.3f}", wave + sample_noise()),
                         format_text("{:.3f}", std::cos(row * 0.13) + sample_noise()), row % 8 < 4 ? "fill" : "drain",
                         wave != get_true_wave(row) ? "1" : "0"});
    }
    return cells;
}

struct SeriesCommand : Command {
    SeriesCommand() { write_csv("log.csv", make_sensor_log()); }
    void write_csv(const std::string& name, const Cells& cells) const {
        std::ofstream(directory / name) << format_csv(cells);
    }

    std::string train = "xgrad train log.csv -o log.model --id time --label odd --window 12 --members 2 ";
};

TEST_CASE_FIXTURE(SeriesCommand, "--window detects temporal anomalies, and imputes missing values from adjacent rows") {
    CHECK(run(train + "--window 1 --task anomaly").get_metric("ROC AUC") < 0.8);
    const CommandResult result = run(train + "--ignore phase --epochs 40 --test log.csv --report log.html");
    CHECK(result.get_metric("ROC AUC") > 0.93);  // some labeled rows are close to their true value
    CHECK(result.get_metric("test ROC AUC") == result.get_metric("ROC AUC"));
    CHECK(read("log.html").contains("test rows over time"));

    CHECK(run("xgrad score log.model log.csv -o scores.csv").get_metric("outliers") == 50);
    const Cells scores = parse_csv(read("scores.csv"));
    REQUIRE(scores.size() == 1001);
    const auto get_score = [&](std::size_t row) { return std::stod(scores[row + 1][1]); };
    CHECK(scores[spike_row + 1][3] == "wave");
    for (std::size_t row = spike_row - 11; row <= spike_row + 11; ++row)
        CHECK((get_score(row) > get_score(554)) == (row == spike_row));

    Cells incomplete = make_sensor_log();
    const std::vector<int> missing{4, 51, 52, 53, 130, 997};
    for (const int row : missing) incomplete[static_cast<std::size_t>(row) + 1][1] = "";
    write_csv("missing.csv", incomplete);
    const Cells imputed = parse_csv(run_checked("xgrad reconstruct log.model missing.csv --only-missing"));
    for (const int row : missing)
        CHECK(std::abs(std::stod(imputed.at(static_cast<std::size_t>(row) + 1)[1]) - get_true_wave(row)) < 0.2);
}

TEST_CASE_FIXTURE(SeriesCommand, "an extreme value in the training rows does not mask other outliers") {
    Cells cells = make_sensor_log();
    cells[301][1] = "-9999";
    cells[301][4] = "1";
    write_csv("log.csv", cells);
    CHECK(run(train + "--ignore phase --epochs 40").get_metric("ROC AUC") > 0.93);
    CHECK(train::TableModel::load(directory / "log.model").schema().columns[0].scale ==
          doctest::Approx(std::sqrt(0.5)).epsilon(0.02));
}

TEST_CASE_FIXTURE(SeriesCommand,
                  "series scores are bitwise identical across streaming, thread counts, scores() and a Worker") {
    // A long text cell in most rows makes the reader's blocks short.
    Cells cells = make_sensor_log(1500);
    for (std::size_t row = 0; row < cells.size(); ++row) {
        cells[row].push_back(row == 0 ? "note" : row % 7 == 0 ? "NA" : std::string(row * 37 % 4000 + 1, 'x'));
        if (row % 97 == 5) cells[row][1 + row % 3] = "";
    }
    write_csv("log.csv", cells);
    run_checked(train + "--ignore note --epochs 1");
    const auto model = train::TableModel::load(directory / "log.model");
    const Tensor values = train::load_table_as(directory / "log.csv", model.schema()).values;
    const auto expected_scores = to_vector<float>(scores(model, values));
    const auto expected_latents = to_vector<float>(codes(model, values));

    const std::string scored = run_checked("xgrad score log.model log.csv --threads 1");
    CHECK((run_checked("cat log.csv | xgrad score log.model - --threads 3") == scored));
    const Cells lines = parse_csv(scored);
    const Cells encoded = parse_csv(run_checked("xgrad encode log.model log.csv"));
    const Cells imputed = parse_csv(run_checked("xgrad reconstruct log.model log.csv --only-missing"));
    REQUIRE((lines.size() == cells.size() && encoded.size() == cells.size() && imputed.size() == cells.size()));
    std::size_t mismatch_count = 0;
    for (std::size_t row = 1; row < cells.size(); ++row) {
        const bool matches = lines[row][0] == cells[row][0] && std::stof(lines[row][1]) == expected_scores[row - 1] &&
                             std::stof(encoded[row].back()) == expected_latents[row * (encoded[0].size() - 1) - 1] &&
                             (row % 97 == 5 ? !imputed[row][1 + row % 3].empty() : imputed[row] == cells[row]);
        mismatch_count += matches ? 0 : 1;
    }
    CHECK(mismatch_count == 0);
    CHECK(encoded[1].back() == encoded[12].back());
    CHECK(encoded[13].back() != encoded[12].back());

    auto worker = model.worker();
    const auto all = to_vector<float>(values);
    constexpr std::size_t column_count = 3;
    float score = 0;
    worker.score(std::span(all).subspan(91 * column_count, 23 * column_count), {&score, 1}, {}, 11);
    CHECK(score == expected_scores[102]);
    worker.score(std::span(all).last(12 * column_count), {&score, 1}, {}, 11);
    CHECK(score == expected_scores.back());
    CHECK_THROWS(worker.score(std::span(all).last(column_count), {&score, 1}));
    CHECK_THROWS(worker.score(all, {&score, 1}, {}, 1500));
}

TEST_CASE_FIXTURE(SeriesCommand,
                  "the validation split of a series is its last rows, which affect neither scales nor weights") {
    const auto train_model = [&] {
        const train::Table table = train::load_table(directory / "log.csv", {.label = "odd", .window = 12});
        CHECK(table.training_rows == 900);
        return train::TableModel::train(table, {.window = 12, .epochs = 1}, {.log = nullptr}).history();
    };
    const train::History before = train_model();
    Cells cells = make_sensor_log();
    cells[901][1] = "5";
    write_csv("log.csv", cells);
    const train::History after = train_model();
    CHECK(after["loss"] == before["loss"]);
    CHECK(after["val_loss"][0] > before["val_loss"][0]);
    CHECK_THROWS(train::TableModel::train(train::load_table(directory / "log.csv"), {.window = 12}));
}

TEST_CASE_FIXTURE(SeriesCommand, "a series must have at least one window of rows, in time order") {
    write_csv("short.csv", make_sensor_log(11));
    write_csv("one_window.csv", make_sensor_log(12));
    run_checked(
        "xgrad train one_window.csv -o log.model --ignore slow,phase,odd --window 12 --epochs 2 --report "
        "one_window.html");
    CHECK(parse_csv(run_checked("xgrad score log.model one_window.csv")).size() == 13);
    const std::vector<std::string> too_short{"short.csv", "11 rows, fewer than the window of 12"};
    check_fails("xgrad score log.model short.csv", too_short);
    check_fails("xgrad train short.csv -o new.model --window 12", too_short);
    check_fails(train + "-q --test short.csv", too_short);
    check_fails("xgrad decode log.model one_window.csv", {"windows of 12 rows", "reconstruct"});

    Cells cells = make_sensor_log();
    const auto train_and_get_stderr = [&] {
        write_csv("log.csv", cells);
        return run(train + "--epochs 1").err;
    };
    std::reverse(cells.begin() + 1, cells.end());
    CHECK(!train_and_get_stderr().contains("time order"));
    std::swap(cells[50], cells[51]);
    CHECK(train_and_get_stderr().contains("out of time order at 1 row (first at line 52)"));
    CHECK(run("xgrad score log.model log.csv").err.contains("out of time order at 1 row"));
    std::shuffle(cells.begin() + 1, cells.end(), std::mt19937(1));
    write_csv("log.csv", cells);
    check_fails(train, {"not in time order", "time"});
    check_fails("xgrad score log.model log.csv -o scores.csv", {"not in time order"});
    run_checked("xgrad train log.csv -o log.model --window 12 --epochs 1 --ignore time");
    run_checked("xgrad score log.model log.csv");
}

TEST_CASE_FIXTURE(SeriesCommand, "a timestamp column is excluded, and dates may be day-first or month-first") {
    const auto count_loaded_columns = [&](const std::string& name, const auto& format_time,
                                          const std::vector<std::string>& numbers = {}) {
        Cells cells = make_sensor_log(100);
        for (std::size_t row = 0; row < cells.size(); ++row) cells[row][0] = row == 0 ? name : format_time(row - 1);
        write_csv("log.csv", cells);
        const train::Table table = train::load_table(directory / "log.csv", {.numbers = numbers, .window = 4});
        CHECK(table.disorder.empty());
        return table.schema.size();
    };
    const auto format_seconds = [](std::size_t row) { return format_text("{}.5", row * 3); };
    CHECK(count_loaded_columns("t", format_seconds) == 4);
    CHECK(count_loaded_columns("t", format_seconds, {"t"}) == 5);
    CHECK(count_loaded_columns("wait_time", [](std::size_t row) { return format_text("{}.5", row * 7 % 11); }) == 5);
    CHECK(count_loaded_columns("order_id", [](std::size_t row) { return std::to_string(row * 37 % 100); }) == 4);
    CHECK(count_loaded_columns(
              "on", [](std::size_t row) { return format_text("{}.{}.2024", 1 + row % 28, 1 + row / 28); }) == 4);
    CHECK(count_loaded_columns(
              "on", [](std::size_t row) { return format_text("{}/{}/2024", 1 + row / 28, 1 + row % 28); }) == 4);
}

}  // namespace
}  // namespace xg::test
