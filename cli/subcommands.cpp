#include "subcommands.hpp"

#include "metrics.hpp"
#include "outputs.hpp"

#include <xgrad/autodiff/ops/host.hpp>
#include <xgrad/autodiff/runtime/settings.hpp>
#include <xgrad/io/text/format.hpp>
#include <xgrad/tabular/loading/convert.hpp>
#include <xgrad/tabular/model/training_rows.hpp>
#include <xgrad/tabular/report/report.hpp>
#include <xgrad/train/interrupt.hpp>

#include <cstdio>

namespace xg::cli {
namespace {

using train::TableModel;

void print_line(std::FILE* stream, std::string_view text) {
    std::fwrite(text.data(), 1, text.size(), stream);
    if (!text.ends_with('\n')) std::fputc('\n', stream);
}

void log_info(const Arguments& arguments, std::string_view text) {
    if (!arguments.quiet) print_line(stderr, text);
}

void log_skipped_lines(const Arguments& arguments, std::string_view prefix, const io::SkippedLines& skipped) {
    if (const std::string text = describe(skipped); !text.empty())
        log_info(arguments, format_text("{}{}", prefix, text));
}

/// Logs the lines that the reader skipped, the inferred schema, and any warning about the rows' time order.
void log_table_summary(const Arguments& arguments, const io::SkippedLines& skipped, const train::Schema& schema,
                       const std::string& order_warning) {
    log_skipped_lines(arguments, "", skipped);
    log_info(arguments, describe(schema));
    if (!order_warning.empty()) log_info(arguments, order_warning);
}

constexpr std::string_view single_class_warning =
    "ROC AUC is undefined: the labels do not contain both outliers and inliers";

Metrics get_model_metrics(const TableModel& model) {
    Metrics metrics;
    metrics.add_count("rows", model.rows_seen());
    metrics.add_count("columns", model.schema().size());
    metrics.add_count("parameters", model.parameter_count());
    metrics.add_count("epochs", model.history().epochs());
    metrics.add_threshold(model.threshold());
    metrics.add_json_field("recipe", to_json(model.recipe()));
    metrics.add_json_field("schema", to_json(model.schema()));
    metrics.add_json_field("history", nlohmann::json(model.history().series).dump());
    return metrics;
}

Metrics evaluate_model(const Arguments& arguments, const TableModel& model, const train::Table& table,
                       const std::optional<train::Table>& test) {
    Metrics metrics = get_model_metrics(model);
    const auto add_ranking = [&](const std::string& prefix, const train::Table& labeled) {
        if (labeled.labels.empty()) return;
        const auto ranking =
            train::rank_outliers(Elements<float>(train::scores(model, labeled.values)), labeled.labels);
        ranking ? metrics.add_ranking(prefix, *ranking) : log_info(arguments, single_class_warning);
    };
    if (table.size() > table.training_rows)
        metrics.add_measurement("validation MSE", reconstruction_error(model, detail::get_validation_values(table)));
    add_ranking("", table);
    if (test) {
        metrics.add_measurement("test MSE", reconstruction_error(model, test->values));
        add_ranking("test ", *test);
    }
    return metrics;
}

train::TrainOptions make_train_options(const Arguments& arguments) {
    train::TrainOptions options = arguments.training;
    if (!is_stream(arguments.model)) options.checkpoint = arguments.model.string() + ".checkpoint";
    options.stop_on_interrupt = true;
    options.log = arguments.quiet ? nullptr : stderr;
    return options;
}

void run_convert(const Arguments& arguments) {
    check_outputs({{"DATA", arguments.data}}, {{"-o", arguments.apply.output}, {"", "-"}});
    const train::Conversion conversion = train::convert_table(arguments.data, arguments.apply.output, arguments.table);
    log_table_summary(arguments, conversion.skipped, conversion.schema, conversion.disorder);
    log_info(arguments, "wrote " + arguments.apply.output.string());
    Metrics metrics;
    metrics.add_count("rows", conversion.rows);
    metrics.add_count("columns", conversion.schema.size());
    print_line(stdout, metrics.format(arguments.json));
}

void run_train(const Arguments& arguments) {
    const train::TrainOptions options = make_train_options(arguments);
    check_outputs(
        {{"DATA", arguments.data}, {"--test", arguments.test}},
        {{"-o", arguments.model}, {"the checkpoint", options.checkpoint}, {"--report", arguments.report}, {"", "-"}});
    check_replaceable(arguments.model, detail::model_format);
    check_replaceable(options.checkpoint, detail::checkpoint_format);

    if (options.device == cuda) log_info(arguments, "training on " + device_name(cuda));

    const train::Table table = train::load_table(arguments.data, arguments.table);
    log_table_summary(arguments, table.skipped, table.schema, table.disorder);
    if (table.mapped) {
        log_info(arguments, format_text("training reads all {} rows from the disk; the threshold, the metrics and the "
                                        "report use a sample of {}",
                                        table.get_file_row_count(), table.size()));
    }
    std::optional<train::Table> test;
    if (!arguments.test.empty())
        test = train::load_table_as(arguments.test, table.schema, arguments.file, arguments.recipe.window);
    if (test) log_skipped_lines(arguments, "--test: ", test->skipped);
    if (test && !test->disorder.empty()) log_info(arguments, "--test: " + test->disorder);

    const TableModel model = TableModel::train(table, arguments.recipe, options);
    if (model.history().stop == train::Stop::interrupted) {
        if (options.checkpoint.empty()) throw Interrupted("interrupted; nothing was written");
        throw Interrupted("interrupted; the same command with --resume continues from " + options.checkpoint.string());
    }
    model.save(arguments.model);
    if (!options.checkpoint.empty()) std::filesystem::remove(options.checkpoint);
    log_info(arguments, "wrote " + arguments.model.string());

    if (!arguments.report.empty()) {
        const std::string title = arguments.data == "-" ? "standard input" : arguments.data.filename().string();
        write_report(arguments.report, model, table, {.title = title, .test = test ? &*test : nullptr});
        log_info(arguments, "wrote " + arguments.report.string());
    }
    print_line(stdout, evaluate_model(arguments, model, table, test).format(arguments.json));
}

void run_info(const Arguments& arguments) {
    check_outputs({{"MODEL", arguments.model}}, {{"", "-"}});
    const TableModel model = TableModel::load(arguments.model);
    if (!arguments.json) {
        print_line(stdout, describe(model.schema()));
        print_line(stdout, describe(model.recipe()));
    }
    print_line(stdout, get_model_metrics(model).format(arguments.json));
}

/// If the rows went to standard output, the summary goes to standard error, where --quiet suppresses it unless it has
/// ranking metrics.
void print_score_summary(const Arguments& arguments, const train::ScoreSummary& summary) {
    const bool rows_use_stdout = arguments.apply.output == "-";
    if (summary.has_labels && !summary.ranking) log_info(arguments, single_class_warning);
    if (rows_use_stdout && arguments.quiet && !summary.ranking) return;
    Metrics metrics;
    metrics.add_count("rows", summary.row_count);
    metrics.add_count("outliers", summary.outlier_count);
    metrics.add_threshold(summary.threshold);
    if (summary.ranking) metrics.add_ranking("", *summary.ranking);
    print_line(rows_use_stdout ? stderr : stdout, metrics.format(arguments.json));
}

void run_inference(const Arguments& arguments) {
    train::ApplyOptions options = arguments.apply;
    const bool writes_file = options.output != "-";
    check_outputs({{"MODEL", arguments.model}, {"DATA", arguments.data}},
                  {{"-o", writes_file ? options.output : ""}, {"", "-"}});
    const TableModel model = TableModel::load(arguments.model);
    io::TableReader reader(arguments.data, arguments.file);

    // Turn SIGINT into an exception, so that unwinding removes the partial output file.
    std::optional<train::InterruptGuard> guard;
    if (writes_file) guard.emplace();
    options.on_block = [&] {
        if (guard && guard->interrupted()) throw Interrupted("interrupted; nothing was written");
    };
    options.on_disorder = [&](const std::string& text) { log_info(arguments, text); };

    if (arguments.subcommand == Subcommand::score) {
        const train::ScoreSummary summary = write_scores(model, reader, options, arguments.score);
        log_skipped_lines(arguments, "", reader.skipped());
        return print_score_summary(arguments, summary);
    }
    const auto write = arguments.subcommand == Subcommand::encode   ? train::write_codes
                       : arguments.subcommand == Subcommand::decode ? train::write_decoded
                       : arguments.only_missing                     ? train::write_filled
                                                                    : train::write_reconstructions;
    const Index row_count = write(model, reader, options);
    log_skipped_lines(arguments, "", reader.skipped());
    if (writes_file)
        log_info(arguments,
                 format_text("wrote {} row{} to {}", row_count, row_count == 1 ? "" : "s", options.output.string()));
}

}  // namespace

void run_subcommand(const Arguments& arguments) {
    if (arguments.thread_count) set_num_threads(*arguments.thread_count);
    // Only rank 0 prints and writes files. The other ranks take part in training.
    if (arguments.training.ranks.rank() > 0) {
        if (arguments.subcommand == Subcommand::train)
            TableModel::train(train::load_table(arguments.data, arguments.table), arguments.recipe,
                              make_train_options(arguments));
        return;
    }
    switch (arguments.subcommand) {
        case Subcommand::convert:
            return run_convert(arguments);
        case Subcommand::train:
            return run_train(arguments);
        case Subcommand::info:
            return run_info(arguments);
        default:
            return run_inference(arguments);
    }
}

}  // namespace xg::cli
