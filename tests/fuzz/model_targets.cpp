#include "harness.hpp"
#include "targets.hpp"

#include <xgrad/autodiff/ops/shape.hpp>
#include <xgrad/autodiff/ops/sources.hpp>
#include <xgrad/io/array/safetensors.hpp>
#include <xgrad/io/table/table_writer.hpp>
#include <xgrad/nn/linear.hpp>
#include <xgrad/nn/losses.hpp>
#include <xgrad/optim/adam.hpp>
#include <xgrad/tabular/model/apply.hpp>
#include <xgrad/tabular/model/network.hpp>
#include <xgrad/train/fit.hpp>

#include <iterator>

namespace xg::fuzz {
namespace {

struct StoredEntries {
    explicit StoredEntries(const MemoryFile& file)
        : state(io::load(file.path())), metadata(io::load_metadata(file.path())) {}

    /// A line "name=1 2 3" replaces that tensor, or removes it if there are no numbers. Any other name sets a metadata
    /// entry.
    void edit(std::string_view edits) {
        std::istringstream lines{std::string(edits)};
        for (std::string name, value; std::getline(lines, name, '=') && std::getline(lines, value);) {
            if (!state.contains(name)) {
                metadata[name] = value;
                continue;
            }
            const Tensor old = state.extract(name).mapped();
            const Tensor numbers =
                old.dtype() == i64 ? parse_numbers<Index>(value) : parse_numbers<double>(value).to(old.dtype());
            if (numbers.numel() > 0)
                state[name] = numbers.numel() == old.numel() ? reshape(numbers, old.shape()) : numbers;
        }
    }

    /// Returns false if the entries contain invalid UTF-8.
    bool save(const MemoryFile& file) const {
        return file.try_run([&] { io::save(file.path(), state, metadata); });
    }

    State state;
    io::Metadata metadata;

private:
    template <class T>
    static Tensor parse_numbers(const std::string& text) {
        std::istringstream stream(text);
        return tensor(std::vector<T>(std::istream_iterator<T>(stream), {}));
    }
};

StoredEntries make_model_entries() {
    const MemoryFile rows("a,b\n1,5\n2,3\n4,4\n");
    const MemoryFile file;
    train::TableModel::train(train::load_table(rows.path()), {.hidden = {{2}}, .epochs = 2}, {.log = nullptr})
        .save(file.path());
    return StoredEntries(file);
}

/// Regenerates a small network's weights to match the edited recipe, so that most edits produce a loadable model.
void fit_weights_to_metadata(StoredEntries& entries) try {
    const train::Schema schema = train::schema_from_json(entries.metadata["schema"]);
    const train::Recipe recipe = train::recipe_from_json(entries.metadata["recipe"]);
    detail::TableNetwork::check_schema(recipe, schema);
    if (detail::TableNetwork::count_weights(recipe, schema) > 5000) return;
    const detail::SeededScope seeded(0);
    std::erase_if(entries.state, [](const auto& entry) { return entry.first.starts_with("members."); });
    entries.state.merge(detail::TableNetwork(recipe, schema).state());
    entries.state["score.weights"] = ones({recipe.members.value_or(0), schema.size()});
} catch (const Error&) {
    // `TableModel::load` reports the same error.
}

/// Runs `fuzz_model` on tensors, and on a file with its columns.
void run_model(const train::TableModel& model) {
    const train::Schema& schema = model.schema();
    require(!describe(schema).empty() && !describe(model.recipe()).empty(), "a model has no description");
    require(!std::isnan(model.threshold(0.3)), "a model has no threshold");
    const train::History& history = model.history();
    require(history.best_epoch >= 0 && history.best_epoch <= history.epochs(), "best_epoch is out of range");
    const Index rows = model.recipe().window + 1;
    const Tensor values = zeros({rows, schema.size()});
    require(scores(model, values).numel() == rows && codes(model, values).size(0) == rows, "rows are lost");

    const MemoryFile input;
    std::vector<std::string> names;
    for (const train::Column& column : schema.columns) names.push_back(column.name);
    io::TableWriter writer(input.path(), names);
    for (Index row = 0; row < rows; ++row) {
        for (const train::Column& column : schema.columns) {
            column.categories.empty() ? writer.number(row == 0 ? NAN : column.center)
                                      : writer.text(column.categories.back());
        }
        writer.end_row();
    }
    writer.commit();
    input.try_run([&] {
        const train::ApplyOptions discard{.output = "/dev/null"};
        io::TableReader to_score(input.path(), {.header = true, .missing = schema.missing});
        write_scores(model, to_score, discard);
        io::TableReader to_fill(input.path(), {.header = schema.has_names});
        write_filled(model, to_fill, discard);
    });
}

/// Resumes from `file` unless it is empty.
train::History fit_with_checkpoint(const MemoryFile& file, Index epochs) {
    const detail::SeededScope seeded(0);
    nn::Linear layer(2, 2);
    optim::Adam adam(layer.parameters());
    const auto loss = [&](const Tensor& x) { return nn::mse_loss(layer(x), x); };
    return train::fit(layer, adam, {ones({4, 2})}, loss,
                      {.epochs = epochs,
                       .batch_size = 2,
                       .early_stopping = {.patience = 5},
                       .checkpoints = {.path = file.path(), .resume = file_size(file.path()) > 0, .min_seconds = 1e9},
                       .log = nullptr});
}

StoredEntries make_checkpoint_entries() {
    const MemoryFile file;
    fit_with_checkpoint(file, 2);
    return StoredEntries(file);
}

}  // namespace

void fuzz_model(std::string_view edits) {
    static const StoredEntries valid_entries = make_model_entries();
    StoredEntries entries = valid_entries;
    entries.edit(edits);
    if (entries.metadata != valid_entries.metadata) fit_weights_to_metadata(entries);
    const MemoryFile file;
    std::optional<train::TableModel> loaded;
    if (entries.save(file)) file.try_run([&] { loaded = train::TableModel::load(file.path()); });
    if (loaded) run_model(*loaded);
}

void fuzz_checkpoint(std::string_view edits) {
    static const StoredEntries valid_entries = make_checkpoint_entries();
    StoredEntries entries = valid_entries;
    entries.edit(edits);
    const MemoryFile file;
    train::History history;
    if (!entries.save(file) || !file.try_run([&] { history = fit_with_checkpoint(file, 4); })) return;
    for (const auto& [name, values] : history.series)
        require(std::ssize(values) == history.epochs(), "the history is ragged");
}

}  // namespace xg::fuzz
