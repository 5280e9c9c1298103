#include "arguments.hpp"

#include "flags.hpp"
#include "outputs.hpp"

#include <xgrad/tabular/loading/option_checks.hpp>

namespace xg::cli {
namespace {

constexpr NumberRange<Index> count_range{0, 1'000'000'000, "an integer from 0 to 1000000000"};
constexpr NumberRange<int> thread_count_range{1, 1024, "an integer from 1 to 1024"};
constexpr NumberRange<double> seconds_range{0, std::numeric_limits<float>::max(), "a non-negative number"};

constexpr const char* data_help = "CSV, TSV, npy or IDX, optionally gzipped; - is standard input";
constexpr const char* model_help = "A model file from xgrad train";
constexpr const char* json_metrics_help = "Print the metrics as one JSON object";

void add_common_flags(FlagBuilder& flags, Arguments& arguments, const std::string& json_help) {
    flags.begin_group("Options");
    flags.add_switch("--json", arguments.json, json_help);
    flags.add_switch("-q,--quiet", arguments.quiet, "Print no progress or warnings");
    flags.add_number("--threads", arguments.thread_count, thread_count_range,
                     "Maximum thread count; results do not depend on it");
}

void add_file_flags(FlagBuilder& flags, io::TableOptions& file) {
    flags.begin_group("Text input (all but the encoding is detected from the file)");
    flags.add_string("--encoding", "NAME", file.encoding, "Any iconv encoding, such as windows-1252 [UTF-8]");
    flags.add_character("--delimiter", file.delimiter, "Field delimiter: a character, tab or space");
    flags.add_choice("--decimal", file.decimal, {".", ","}, std::array{'.', ','}, "Decimal separator");
    flags.add_switch("--header", file.header, "The first row is a header");
    flags.add_switch("--no-header", file.header, "The first row is data", false);
    flags.add_number("--skip-lines", file.skip_lines, count_range, "Number of lines to skip before the table");
    flags.add_string_list("--missing", "TOKENS", file.missing, "Additional missing-value tokens, such as -999");
}

void add_column_flags(FlagBuilder& flags, train::LoadTableOptions& table) {
    using enum train::Scaling;
    flags.begin_group("Columns (by name, or by 1-based index)");
    flags.add_string("--id", "COL", table.id, "Column that identifies each row in the output");
    flags.add_string("--label", "COL", table.label, "Column that marks known outliers with 1; for evaluation only");
    flags.add_string_list("--ignore", "COLS", table.ignore, "Columns to exclude");
    flags.add_string_list("--categories", "COLS", table.categories, "Columns to treat as categorical");
    flags.add_string_list("--numbers", "COLS", table.numbers, "Columns to treat as numeric");
    flags.add_choice("--scale", table.scaling, {"auto", "each", "shared"}, std::array{automatic, each, shared},
                     "Per-column scaling, or global as for pixels");
}

void add_network_flags(FlagBuilder& flags, train::Recipe& recipe) {
    flags.begin_group("Network (defaults depend on the task and the table)");
    flags.add_integer("--latent", recipe.latent, "Latent size");
    flags.add_integer_list("--hidden", recipe.hidden, "The encoder's hidden widths, or none; the decoder mirrors them");
    flags.add_switch("--conv", recipe.conv, "For images: add convolutions before the hidden layers");
    flags.add_integer_list("--channels", recipe.channels,
                           "Output channels of each stride-2 convolution; implies --conv");
    flags.add_enum<train::Activation>("--activation", recipe.activation, "Activation function");
    flags.add_integer("--members", recipe.members, "Ensemble size; a score averages the members' errors");

    flags.begin_group("Variants");
    flags.add_enum<train::LossKind>("--loss", recipe.loss, "Reconstruction loss (MSE, L1, BCE)");
    flags.add_switch("--tied", recipe.tied, "The decoder uses the encoder's weights, transposed");
    flags.add_switch("--variational", recipe.variational, "Train a variational autoencoder");
    flags.add_float("--beta", recipe.beta, "Weight of the variational KL term [1]");
    flags.add_float("--noise", recipe.noise, "Standard deviation of Gaussian input noise");
    flags.add_float("--masking", recipe.masking, "Fraction of the inputs masked in training");
    flags.add_float("--dropout", recipe.dropout, "Dropout probability of the hidden units");
    flags.add_float("--sparsity", recipe.sparsity, "Weight of the sparsity penalty on the latent vector");
    flags.add_float("--sparsity-target", recipe.sparsity_target, "Target mean activation; 0 means an L1 penalty");
    flags.add_float("--contraction", recipe.contraction, "Weight of the penalty on the encoder's Jacobian");
    flags.add_float("--trim", recipe.trim, "Fraction of each batch, by highest error, excluded from the loss");
}

void add_training_flags(FlagBuilder& flags, Arguments& arguments) {
    train::Recipe& recipe = arguments.recipe;
    flags.begin_group("Training (defaults depend on the task and the table)");
    flags.add_integer("--epochs", recipe.epochs, "Number of epochs");
    flags.add_integer("--batch-size", recipe.batch_size, "Rows per step");
    flags.add_enum<train::OptimizerKind>("--optimizer", recipe.optimizer, "Optimizer");
    flags.add_float("--lr", recipe.lr, "Peak learning rate");
    flags.add_enum<train::ScheduleKind>("--schedule", recipe.schedule, "Learning rate schedule");
    flags.add_float("--weight-decay", recipe.weight_decay, "Weight decay");
    flags.add_float("--momentum", recipe.momentum, "Momentum, for sgd and rmsprop");
    flags.add_float("--clip", recipe.clip, "Maximum gradient norm [off]");
    flags.add_float("--validation", arguments.table.validation, "Validation fraction, up to 10,000 rows [0.1]");
    flags.add_integer("--patience", recipe.patience, "Stop after N epochs without a lower validation loss [off]");
    flags.add_enum<Precision>("--precision", recipe.precision, "Matmul precision in training; bf16 is faster");
    flags.add_choice("--device", arguments.training.device, {"cpu", "cuda"}, std::array{cpu, cuda}, "Training device");
    flags.add_number("--memory", arguments.memory_mib, count_range,
                     "MiB for rows; a larger npy file stays on disk [256]");
    flags.add_number("--seed", recipe.seed, full_range<std::uint64_t>, "Random seed; training is deterministic [0]");
    flags.add_switch("--resume", arguments.training.resume, "Resume from MODEL.checkpoint if it exists");
    flags.add_number("--checkpoint-seconds", arguments.training.checkpoint_seconds, seconds_range,
                     "Checkpoint interval [5]");
}

void add_train_flags(FlagBuilder flags, Arguments& arguments) {
    flags.add_positional("DATA", arguments.data, data_help);
    flags.add_path("-o,--output", "MODEL", arguments.model, "The model file to write (safetensors)")->required();
    flags.add_enum<train::Task>("--task", arguments.task, "Selects the default hyperparameters");
    flags.add_integer("--window", arguments.recipe.window, "Treat the rows as a time series, with N rows per input");
    flags.add_path("--test", "DATA", arguments.test, "Test set to evaluate the model on");
    flags.add_path("--report", "FILE.html", arguments.report, "Also write a report on the model and its outliers");
    flags.add_float("--contamination", arguments.recipe.contamination, "Expected fraction of outliers in DATA [0.05]");
    add_common_flags(flags, arguments, json_metrics_help);
    add_column_flags(flags, arguments.table);
    add_network_flags(flags, arguments.recipe);
    add_training_flags(flags, arguments);
    add_file_flags(flags, arguments.file);
}

void add_convert_flags(FlagBuilder flags, Arguments& arguments) {
    flags.add_positional("DATA", arguments.data, data_help);
    flags.add_path("-o,--output", "FILE.npy", arguments.apply.output, "The file to write")->required();
    flags.add_integer("--window", arguments.recipe.window, "Treat the rows as a time series, as train --window does");
    add_common_flags(flags, arguments, json_metrics_help);
    add_column_flags(flags, arguments.table);
    add_file_flags(flags, arguments.file);
}

void add_info_flags(FlagBuilder flags, Arguments& arguments) {
    flags.add_positional("MODEL", arguments.model, model_help);
    add_common_flags(flags, arguments, "Print one JSON object");
}

void add_inference_flags(FlagBuilder flags, Arguments& arguments, Subcommand subcommand) {
    const std::string input_help =
        subcommand == Subcommand::decode ? "Latent vectors from xgrad encode" : "A table with the model's columns";
    flags.add_positional("MODEL", arguments.model, model_help);
    flags.add_positional("DATA", arguments.data, input_help + "; - is standard input");
    flags.add_path("-o,--output", "FILE", arguments.apply.output, ".csv, .tsv or .npy [CSV on standard output]");
    flags.add_string("--id", "COL", arguments.apply.id, "Id column [the model's, if DATA has it]");
    if (subcommand == Subcommand::score) {
        train::ScoreOptions& score = arguments.score;
        flags.add_string("--label", "COL", score.label, "Label column, for ROC AUC [the model's, if DATA has it]");
        flags.add_float("--contamination", score.contamination,
                        "Use the threshold that this fraction of the training rows exceeded");
        flags.add_integer("--top", score.top, "Number of highest-contributing columns to list per row [3]");
    }
    if (subcommand == Subcommand::reconstruct)
        flags.add_switch("--only-missing", arguments.only_missing, "Copy DATA, and impute only its missing values");
    add_common_flags(flags, arguments, "Write JSON Lines: one object per row");
    add_file_flags(flags, arguments.file);
}

void add_subcommands(CLI::App& app, Arguments& arguments) {
    const auto add_subcommand = [&](Subcommand subcommand, const std::string& name, const std::string& description,
                                    const std::string& examples) {
        CLI::App* const parser = app.add_subcommand(name, description)->footer("Examples:\n" + examples);
        parser->callback([&arguments, subcommand] { arguments.subcommand = subcommand; });
        const FlagBuilder flags(*parser);
        if (subcommand == Subcommand::train) return add_train_flags(flags, arguments);
        if (subcommand == Subcommand::convert) return add_convert_flags(flags, arguments);
        if (subcommand == Subcommand::info) return add_info_flags(flags, arguments);
        add_inference_flags(flags, arguments, subcommand);
    };
    add_subcommand(Subcommand::train, "train", "Train an autoencoder on a table or on images",
                   "  xgrad train sales.csv -o sales.safetensors --task anomaly --id order --report sales.html\n"
                   "  xgrad train sensors.csv -o sensors.safetensors --window 32 --id time\n"
                   "  xgrad train images.npy -o images.safetensors --latent 32 --test more_images.npy\n"
                   "  mpirun -n 4 xgrad train huge.npy -o huge.safetensors --batch-size 1024");
    add_subcommand(Subcommand::score, "score", "Write each row's anomaly score and its highest-contributing columns",
                   "  xgrad score sales.safetensors today.csv --contamination 0.01 -o scores.csv\n"
                   "  zcat log.csv.gz | xgrad score log.safetensors - --json");
    add_subcommand(Subcommand::encode, "encode", "Write each row's latent vector",
                   "  xgrad encode images.safetensors images.npy -o codes.npy");
    add_subcommand(Subcommand::decode, "decode", "Decode latent vectors to rows",
                   "  xgrad decode images.safetensors codes.npy -o decoded.npy");
    add_subcommand(Subcommand::reconstruct, "reconstruct",
                   "Write each row's reconstruction, with missing values imputed",
                   "  xgrad reconstruct sales.safetensors incomplete.csv --only-missing -o imputed.csv");
    add_subcommand(Subcommand::convert, "convert",
                   "Convert a table to npy, for training on more data than fits in memory",
                   "  xgrad convert huge.csv.gz -o huge.npy --id order\n"
                   "  xgrad train huge.npy -o huge.safetensors --task anomaly");
    add_subcommand(Subcommand::info, "info", "Print a model's columns, architecture and threshold",
                   "  xgrad info sales.safetensors --json");
}

/// Names the unknown argument if there is one, where CLI11 would only report a missing subcommand or positional.
std::string describe_parse_error(const CLI::App& app, const CLI::ParseError& error) {
    const std::vector<std::string> unknown = app.remaining(true);
    if (app.get_subcommands().empty()) {
        return (unknown.empty() ? "a subcommand is required" : "unknown subcommand '" + unknown[0] + "'") +
               "; see xgrad --help";
    }
    return (unknown.empty() ? error.what() : "unexpected argument '" + unknown[0] + "'") + "; see xgrad " +
           app.get_subcommands()[0]->get_name() + " --help";
}

void check_paths(const Arguments& arguments) {
    if (arguments.model == "-" || arguments.report == "-") throw UsageError("MODEL and --report must be files, not -");
    if (arguments.data == "-" && arguments.test == "-")
        throw UsageError("DATA and --test cannot both be standard input");
    if (arguments.subcommand == Subcommand::train && arguments.training.ranks.size() > 1 &&
        (arguments.data == "-" || is_stream(arguments.data)))
        throw UsageError("under mpirun every rank reads DATA, so it must be a regular file, not a pipe");

    const std::string extension = arguments.apply.output.extension();
    if (arguments.subcommand == Subcommand::convert) {
        if (extension != ".npy") throw UsageError("-o must end in .npy, not '" + arguments.apply.output.string() + "'");
    } else if (arguments.json && (extension == ".npy" || extension == ".csv" || extension == ".tsv")) {
        throw UsageError("--json cannot write a " + extension + " file");
    }
}

/// Sets the options that follow from other flags.
void set_implied_options(Arguments& arguments) {
    train::Recipe& recipe = arguments.recipe;
    recipe.task = arguments.task.value_or(recipe.window > 1 ? train::Task::anomaly : train::Task::compress);
    if (recipe.channels && !recipe.channels->empty()) recipe.conv = true;
    if (arguments.apply.output == "/dev/stdout") arguments.apply.output = "-";
    arguments.apply.json = arguments.json;
    arguments.table.file = arguments.file;
    if (arguments.memory_mib) arguments.table.memory = *arguments.memory_mib << 20;
    arguments.table.seed = recipe.seed;
    arguments.table.window = recipe.window;
    arguments.table.keep_ids = !arguments.report.empty();
}

/// Runs the library's checks before any file is read, so that an invalid option is a usage error.
void check_options(const Arguments& arguments) try {
    train::check(arguments.recipe);
    train::check(arguments.table);
    train::check(arguments.score);
} catch (const Error& error) {
    throw UsageError(error);
}

}  // namespace

std::optional<Arguments> parse_arguments(int argc, const char* const* argv, const train::Ranks& ranks) {
    Arguments arguments;
    arguments.training.ranks = ranks;
    CLI::App app("Trains an autoencoder on a table or on images, for anomaly detection, compression and imputation.",
                 "xgrad");
    app.set_version_flag("--version", "xgrad " XGRAD_VERSION, "Print the version and exit");
    app.require_subcommand(1);
    app.footer(
        "Examples:\n"
        "  xgrad train sales.csv -o sales.safetensors --task anomaly --report sales.html\n"
        "  xgrad score sales.safetensors today.csv\n"
        "  xgrad train --help");
    add_subcommands(app, arguments);
    try {
        app.parse(argc, argv);
    } catch (const CLI::Success& request) {
        if (ranks.rank() == 0) app.exit(request);
        return {};
    } catch (const CLI::ParseError& error) {
        throw UsageError(describe_parse_error(app, error));
    }
    check_paths(arguments);
    set_implied_options(arguments);
    check_options(arguments);
    return arguments;
}

}  // namespace xg::cli
