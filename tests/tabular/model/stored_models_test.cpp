// Models written by earlier versions reproduce their recorded outputs.
#include <xgrad/autodiff/ops/random.hpp>
#include <xgrad/io/array/npy.hpp>
#include <xgrad/tabular/model/model.hpp>

#include "train/stored_files.hpp"

namespace xg::test {
namespace {

using detail::model_format;
using train::TableModel;

/// The name of each stored model, and its input file.
const std::map<std::string, std::string> stored_models{
    {"table", "later.csv"}, {"series", "later.csv"}, {"images", "images.npy"}};

/// Loads the model in `path` after replacing `substring` in its recipe JSON. The edited file is written to `copy`.
TableModel load_edited(const std::filesystem::path& path, const std::filesystem::path& copy,
                       const std::string& substring, const std::string& replacement) {
    io::Metadata metadata = io::load_metadata(path);
    const std::size_t offset = metadata["recipe"].find(substring);
    REQUIRE_MESSAGE(offset != std::string::npos, substring);
    metadata["recipe"].replace(offset, substring.size(), replacement);
    io::save(copy, io::load(path), metadata);
    return TableModel::load(copy);
}

Tensor load_stored_values(const std::filesystem::path& version_directory, const std::string& name,
                          const TableModel& model) {
    return train::load_table_as(version_directory / stored_models.at(name), model.schema()).values;
}

State compute_stored_outputs(const std::filesystem::path& version_directory,
                             const std::filesystem::path& temporary_directory) {
    State outputs;
    for (const auto& [name, input_file] : stored_models) {
        const TableModel model = TableModel::load(version_directory / (name + ".safetensors"));
        const Tensor values = load_stored_values(version_directory, name, model);
        outputs[name + ".scores"] = train::scores(model, values);
        outputs[name + ".codes"] = train::codes(model, values);
        outputs[name + ".reconstructions"] = train::reconstructions(model, values);
        outputs[name + ".thresholds"] = tensor(std::vector{model.threshold(), model.threshold(0.25)});
    }
    // Reuse the stored weights to cover other recipes with the same parameter shapes.
    const auto add_variant = [&](const std::string& name, const std::string& substring,
                                 const std::string& replacement) {
        const TableModel model = load_edited(version_directory / (name + ".safetensors"),
                                             temporary_directory / "edited", substring, replacement);
        outputs[text(name, " with ", replacement)] =
            train::scores(model, load_stored_values(version_directory, name, model));
    };
    for (const char* activation : {"relu", "leaky_relu", "elu", "gelu", "silu", "sigmoid"})
        add_variant("table", "tanh", activation);
    add_variant("table", R"("sparsity_target":0.0)", R"("sparsity_target":0.25)");
    add_variant("images", "squared", "logistic");
    return outputs;
}

TEST_CASE_FIXTURE(StoredFiles, "the stored models of every version give their recorded outputs") {
    for (const std::filesystem::path& version_directory : get_version_directories(model_format))
        check_recorded_results(version_directory / "outputs.safetensors",
                               compute_stored_outputs(version_directory, directory));
}

TEST_CASE_FIXTURE(StoredFiles, "saving a loaded model reproduces the stored file's contents") {
    for (const auto& [name, input_file] : stored_models) {
        const std::filesystem::path path = get_version_directories(model_format).back() / (name + ".safetensors");
        TableModel::load(path).save(directory / "again");
        CHECK(io::load_metadata(directory / "again") == io::load_metadata(path));
        CHECK(io::load(directory / "again").size() == io::load(path).size());
        check_recorded_results(path, io::load(directory / "again"));
    }
}

TEST_CASE_FIXTURE(StoredFiles, "a field absent from a stored recipe gets its legacy default, not the task's") {
    const std::filesystem::path path = get_version_directory(model_format, 1) / "table.safetensors";
    const std::string expected = to_json(TableModel::load(path).recipe());
    const auto load_recipe_without = [&](const std::string& substring) {
        return load_edited(path, directory / "edited", substring, "").recipe();
    };
    for (const char* substring :
         {R"("window":1,"conv":false,"channels":[],)", R"("tied":false,"variational":false,)", R"("precision":"f32",)"})
        CHECK(to_json(load_recipe_without(substring)) == expected);
    CHECK(load_recipe_without(R"("noise":0.5,)").noise == 0);  // the task's default is 3
    CHECK(throws_error([&] { load_recipe_without(R"("activation":"tanh",)"); }, "load", {"activation is missing"}));
}

TEST_CASE_FIXTURE(StoredFiles, "a model of a newer version is rejected with its path and version") {
    CHECK(throws_error([&] { TableModel::load(write_newer_file(model_format)); }, "load",
                       get_newer_version_fragments(model_format)));
}

TEST_CASE_FIXTURE(StoredFiles, "record the stored models" * doctest::skip()) {
    const std::optional<std::filesystem::path> version_directory = create_version_directory(model_format);
    if (!version_directory) return;
    const auto record = [&](const std::string& name, const train::Table& table, const train::Recipe& recipe) {
        TableModel::train(table, recipe, {.log = nullptr}).save(*version_directory / (name + ".safetensors"));
    };
    const auto load_readings = [&](Index window) {
        return train::load_table(write_file(make_readings_csv()),
                                 {.file = {.missing = {"-999"}}, .id = "id", .window = window});
    };
    record("table", load_readings(1),
           {.task = train::Task::anomaly,
            .latent = 2,
            .hidden = {{4}},
            .activation = train::Activation::tanh,
            .members = 2,
            .noise = 0.5,
            .sparsity = 0.001,
            .epochs = 6,
            .batch_size = 4});
    record("series", load_readings(3),
           {.window = 3,
            .latent = 2,
            .hidden = {{4}},
            .tied = true,
            .variational = true,
            .dropout = 0.1,
            .epochs = 6,
            .batch_size = 4});
    io::write_npy(*version_directory / "images.npy", rand({6, 4, 3, 2}, Generator(1)));
    record("images", train::load_table(*version_directory / "images.npy"),
           {.conv = true, .channels = {{2}}, .latent = 2, .hidden = {{3}}, .epochs = 6, .batch_size = 2});

    // The columns differ in order and case. The rows have missing values, an unseen category, a changed constant and an
    // extreme value.
    std::ofstream(*version_directory / "later.csv")
        << "Valve,site,flow,level\nopen,7,476,400\nSHUT,7,489,458\nzäh,7,,489\n"
           ",7,404,-999\najar,7,345,430\nopen,8,312,368\nshut,7,321,9000\n";
    io::save(*version_directory / "outputs.safetensors", compute_stored_outputs(*version_directory, directory));
}

}  // namespace
}  // namespace xg::test
