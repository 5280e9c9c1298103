#include <xgrad/io.hpp>
#include <xgrad/tabular/model/model.hpp>
#include <xgrad/tabular/model/ranking.hpp>
#include <xgrad/xgrad.hpp>

#include "support/checks.hpp"
#include "support/temporary_directory.hpp"
#include "support/threads.hpp"

#include <doctest/doctest.h>

#include <numeric>

namespace xg::test {
namespace {

using train::Column;
using train::Recipe;
using train::TableModel;

/// Returns a table of numeric columns whose last tenth is the validation split.
train::Table make_numeric_table(const Tensor& values) {
    train::Table table;
    for (Index column = 0; column < values.size(1); ++column)
        table.schema.columns.push_back({"x" + std::to_string(column)});
    table.schema.row_shape = {values.size(1)};
    table.values = values;
    table.training_rows = values.size(0) - values.size(0) / 10;
    return table;
}

/// Returns rows near a 2-D plane, whose columns have a standard deviation of about 1.
Tensor make_planar_rows(Index row_count, Index column_count, std::uint64_t seed = 1) {
    const Tensor directions = randn({2, column_count}, Generator(7));
    const Generator generator(seed);
    const Tensor noise = 0.05 * randn({row_count, column_count}, generator);
    return matmul(randn({row_count, 2}, generator), directions / norm(directions, 2, 0)) + noise;
}

/// Returns four numeric columns near a plane, a categorical column with the sign of the first, and a constant column.
train::Table make_mixed_table() {
    const Tensor numbers = make_planar_rows(400, 4);
    train::Table table = make_numeric_table(cat({numbers, (narrow(numbers, 1, 0, 1) > 0).to(f32), zeros({400, 1})}, 1));
    table.schema.columns[4] = {.name = "sign", .kind = Column::Kind::category, .categories = {"minus", "plus"}};
    table.schema.columns[5] = {.name = "site", .kind = Column::Kind::constant, .center = 3};
    return table;
}

TableModel train_quietly(const train::Table& table, const Recipe& recipe) {
    return TableModel::train(table, recipe, {.log = nullptr});
}

Tensor fill_column(const Tensor& values, Index column, double value) {
    return where(arange(values.size(1)) == column, value, values);
}

TEST_CASE("TableModel reconstructs rows near a plane down to the noise level") {
    const TableModel model = train_quietly(make_numeric_table(make_planar_rows(1000, 8)), {.latent = 2, .epochs = 60});
    const Tensor test_values = make_planar_rows(200, 8, 2);
    const double error = train::reconstruction_error(model, test_values);
    CHECK(error == doctest::Approx(nn::mse_loss(train::reconstructions(model, test_values), test_values).item()));
    CHECK(error < 2 * 0.05 * 0.05);
    CHECK(close(train::scores(model, test_values),
                mean(square(train::reconstructions(model, test_values) - test_values), 1)));

    std::vector<float> decoded(static_cast<std::size_t>(test_values.numel()));
    model.worker().decode(Elements<float>(train::codes(model, test_values)), decoded);
    CHECK(is_bitwise_equal(tensor(decoded), flatten(train::reconstructions(model, test_values))));

    const Tensor imputed = train::reconstructions(model, fill_column(test_values, 3, nan));
    CHECK(nn::mse_loss(select(imputed, 1, 3), select(test_values, 1, 3)).item() < 0.02);
}

TEST_CASE("TableModel detects broken correlations and a distant cluster in its own training data") {
    const Tensor cluster = 3 + 0.05 * randn({40, 8}, Generator(3));
    const Tensor values = cat({randn({20, 8}, Generator(4)), cluster, make_planar_rows(740, 8)});
    const TableModel model = train_quietly(make_numeric_table(values), {.task = train::Task::anomaly});
    const Tensor scores = train::scores(model, values);

    std::vector<std::int8_t> labels(800);
    std::fill_n(labels.begin(), 60, 1);
    CHECK(train::rank_outliers(Elements<float>(scores), labels).value_or(train::Ranking{}).roc_auc > 0.98);
    CHECK(sum(scores > model.threshold()).item<Index>() == 40);
    CHECK(sum(scores > model.threshold(0.29)).item<Index>() == 232);
    CHECK(sum(scores > model.threshold(0)).item<Index>() == 0);
    CHECK(throws_error([&] { model.threshold(1); }, "threshold", {"contamination"}));
}

TEST_CASE_FIXTURE(TemporaryDirectory,
                  "one extreme value affects neither its column's scale nor the detection of other outliers") {
    const std::vector<double> numbers = to_vector<double>(make_planar_rows(1000, 4));
    std::string csv = "a,b,c,d\n";
    for (std::size_t i = 0; i < numbers.size(); ++i)
        csv += std::to_string(i == 0 ? 1e9 : i == 4 ? numbers[i] + 8 : numbers[i]) + (i % 4 == 3 ? '\n' : ',');
    const train::Table table = train::load_table(write_file(csv), {.validation = 0});
    CHECK(table.schema.columns[0].scale == doctest::Approx(1).epsilon(0.1));

    const Tensor scores = train::scores(train_quietly(table, {.task = train::Task::anomaly}), table.values);
    CHECK(amin(narrow(scores, 0, 0, 2)).item() > amax(narrow(scores, 0, 2, 998)).item());
    const TableModel compressor = train_quietly(table, {.epochs = 60});
    CHECK(train::reconstruction_error(compressor, narrow(table.values, 0, 2, 998)) < 0.02);
}

TEST_CASE("TableModel excludes missing values from the loss and the score") {
    const Tensor complete = make_planar_rows(1000, 8);
    const Tensor is_observed = random_mask(complete.shape(), 0.8, Generator(5));
    const Tensor incomplete = where(is_observed, complete, nan);
    const TableModel model = train_quietly(make_numeric_table(incomplete), {.latent = 2, .epochs = 60});

    const Tensor errors = square(train::reconstructions(model, incomplete) - complete);
    CHECK(close(train::scores(model, incomplete), sum(where(is_observed, errors, 0), 1) / sum(is_observed, 1), 1e-5));
    CHECK((sum(where(is_observed, 0, errors)) / sum(~is_observed)).item() < 0.1);  // the mean would give 1
    CHECK(has_values(train::scores(model, full({1, 8}, nan)), {0}));
}

TEST_CASE("an unseen category and a changed constant score above every training row") {
    const train::Table table = make_mixed_table();
    for (const train::Task task : {train::Task::compress, train::Task::anomaly}) {
        const TableModel model = train_quietly(table, {.task = task, .epochs = 40});
        for (const Index column : {4, 5}) {
            const std::vector<float> row = to_vector<float>(fill_column(narrow(table.values, 0, 0, 1), column, -1));
            std::array<float, 1> score{};
            std::array<float, 6> contributions{};
            model.worker().score(row, score, contributions);
            CHECK(score[0] > model.threshold(0));
            CHECK(std::ranges::max_element(contributions) - contributions.begin() == column);
            CHECK(std::reduce(contributions.begin(), contributions.end()) == doctest::Approx(score[0]));
        }
        const Tensor predicted = select(train::reconstructions(model, fill_column(table.values, 4, nan)), 1, 4);
        CHECK(mean((predicted == select(table.values, 1, 4)).to(f32)).item() > 0.85);
        CHECK(all(isfinite(train::scores(model, fill_column(table.values, 0, 1e30)))).item<bool>());
    }
}

TEST_CASE("a row's score is independent of the other rows and of the thread count") {
    for (const Index column_count : {1, 3, 37, 600}) {
        const Tensor values = make_planar_rows(130, column_count);
        const auto train_and_score = [&] {
            const Recipe recipe{.task = train::Task::anomaly, .epochs = 1};
            const TableModel model = train_quietly(make_numeric_table(values), recipe);
            return std::pair(model, train::scores(model, values));
        };
        const auto [model, batched_scores] = run_with_threads(3, train_and_score);
        CHECK(is_bitwise_equal(run_with_threads(1, train_and_score).second, batched_scores));
        Tensors single_row_scores;
        for (const Tensor& row : split(values, 1)) single_row_scores.push_back(train::scores(model, row));
        CHECK(is_bitwise_equal(cat(single_row_scores), batched_scores));
    }
}

TEST_CASE_FIXTURE(TemporaryDirectory, "every TableModel variant trains, and round-trips through save and load") {
    using train::OptimizerKind;
    const train::Table table = make_mixed_table();
    const Tensor generator_before = default_generator().get_state();
    for (Recipe recipe : std::vector<Recipe>{
             {.task = train::Task::anomaly, .seed = ~0ULL},
             {.hidden = std::vector<Index>(), .tied = true, .optimizer = OptimizerKind::sgd, .clip = 1},
             {.hidden = {{16, 8}}, .tied = true, .variational = true, .beta = 0.1, .optimizer = OptimizerKind::adam},
             {.activation = train::Activation::gelu, .dropout = 0.1, .optimizer = OptimizerKind::rmsprop},
             {.loss = train::LossKind::absolute, .masking = 0.2, .optimizer = OptimizerKind::adagrad},
             {.sparsity = 0.01, .sparsity_target = 0.2, .schedule = train::ScheduleKind::cosine, .patience = 2},
             {.contraction = 0.01, .schedule = train::ScheduleKind::constant},
         }) {
        recipe.epochs = 8;
        INFO(describe(recipe));
        const TableModel model = train_quietly(table, recipe);
        CHECK(model.history()["val_loss"].back() < model.history()["val_loss"].front());
        model.save(directory / "model");
        const TableModel loaded = TableModel::load(directory / "model");
        CHECK(is_bitwise_equal(train::scores(loaded, table.values), train::scores(model, table.values)));
        loaded.save(directory / "again");
        CHECK(read_file(directory / "again") == read_file(directory / "model"));
    }
    CHECK(is_bitwise_equal(default_generator().get_state(), generator_before));
}

TEST_CASE_FIXTURE(TemporaryDirectory, "TableModel::load rejects a corrupt or foreign file with its path") {
    const std::filesystem::path path = directory / "model";
    train_quietly(make_mixed_table(), {.latent = 2, .epochs = 1}).save(path);
    const State state = io::load(path);
    const io::Metadata metadata = io::load_metadata(path);
    const auto is_rejected = [&](const std::string& fragment, const auto& corrupt) {
        auto [entries, edited_metadata] = std::pair(state, metadata);
        corrupt(entries, edited_metadata);
        io::save(path, entries, edited_metadata);
        return throws_error([&] { TableModel::load(path); }, "load", {path.string(), fragment});
    };
    const auto replace_in_recipe = [](const std::string& old_text, const std::string& new_text) {
        return [=](State&, io::Metadata& edited_metadata) {
            edited_metadata["recipe"].replace(edited_metadata["recipe"].find(old_text), old_text.size(), new_text);
        };
    };
    CHECK(is_rejected("not a model", [](State&, io::Metadata& edited_metadata) { edited_metadata.clear(); }));
    CHECK(is_rejected("unknown field \"tide\"", replace_in_recipe("tied", "tide")));
    CHECK(is_rejected("its recipe requires", replace_in_recipe(R"("latent":2)", R"("latent":999999)")));
    CHECK(is_rejected("missing", replace_in_recipe(R"("latent":2)", R"("latent":null)")));
    CHECK(is_rejected("task", replace_in_recipe("compress", "juggle")));
    CHECK(is_rejected("score.rows", [](State& entries, io::Metadata&) { entries["score.rows"] = tensor(-1); }));
    for (const auto& entry : state) {
        const std::string& name = entry.first;
        if (!name.starts_with("history."))
            CHECK(is_rejected("", [&](State& entries, io::Metadata&) { entries.erase(name); }));
        CHECK(is_rejected("not finite", [&](State& entries, io::Metadata&) { entries[name] = entries[name] * nan; }));
    }
}

TEST_CASE_FIXTURE(TemporaryDirectory, "TableModel::train resumes only with the same data and recipe") {
    const train::Table table = make_mixed_table();
    const train::TrainOptions options{.checkpoint = directory / "run", .resume = true, .log = nullptr};
    const TableModel first = TableModel::train(table, {.epochs = 2}, options);
    const TableModel resumed = TableModel::train(table, {.epochs = 2}, options);
    CHECK(is_bitwise_equal(train::scores(resumed, table.values), train::scores(first, table.values)));

    train::Table other = table;
    other.values = fill_column(table.values, 1, 0.5);
    CHECK(throws_error([&] { TableModel::train(other, {.epochs = 2}, options); }, "fit", {"cannot resume", "data"}));
    CHECK(throws_error([&] { TableModel::train(table, {.epochs = 3}, options); }, "fit", {"cannot resume", "epochs"}));
    CHECK(throws_error([&] { TableModel::train(table, {.dropout = 0.5, .epochs = 2}, options); }, "fit", {"dropout"}));
}

TEST_CASE("TableModel::train rejects an invalid recipe, and reports divergence") {
    const auto make_train_call = [](const Recipe& recipe) {
        return [=] { train_quietly(make_mixed_table(), recipe); };
    };
    CHECK(throws_error(make_train_call({.latent = 0}), "recipe", {"latent", "not 0", "; set .latent "}));
    CHECK(throws_error(make_train_call({.trim = nan}), "recipe", {"trim"}));
    CHECK(throws_error(make_train_call({.momentum = 0.5}), "recipe", {"momentum", "adamw"}));
    CHECK(throws_error(make_train_call({.loss = train::LossKind::logistic}), "train", {"[0, 1]"}));
    CHECK(throws_error(make_train_call({.hidden = {{100'000, 100'000}}}), "train", {"limit"}));
    CHECK(throws_error(make_train_call({.optimizer = train::OptimizerKind::sgd, .lr = 1e6}), "train",
                       {"diverged", "; set .lr below 1e+06"}));
}

}  // namespace
}  // namespace xg::test
