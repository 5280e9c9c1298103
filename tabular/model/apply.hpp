// Streaming inference on a file, in constant memory. Each function writes one output row per input row, in order.
#pragma once

#include <xgrad/tabular/model/model.hpp>
#include <xgrad/tabular/model/ranking.hpp>

#include <functional>

namespace xg::train {

/// Output options of the `write_*` functions.
struct ApplyOptions {
    /// As for io::TableWriter: "-" is standard output, and a file is replaced atomically.
    std::filesystem::path output = "-";
    /// Writes JSON Lines, one object per row, regardless of the output's extension.
    bool json = false;
    /// The id column, which is written first in every format but npy. The default is the model's id column, if the
    /// input has it. An empty name disables it.
    std::optional<std::string> id{};
    /// Called after each block of rows is read, and at the end of the input. It may throw to cancel.
    std::function<void()> on_block{};
    /// Called with a warning at the end of a time series that has some timestamps out of order.
    std::function<void(const std::string&)> on_disorder{};
};

/// Additional options of `write_scores`.
struct ScoreOptions {
    /// The label column, resolved like `ApplyOptions::id`. Ranking metrics keep every score and label in memory.
    std::optional<std::string> label{};
    /// The fraction of the training rows that score above the threshold. The default is the recipe's.
    std::optional<double> contamination{};
    /// The number of highest-contributing columns to list per row.
    Index top = 3;
};

/// Throws if `contamination` or `top` is out of range.
void check(const ScoreOptions& options);

/// The result of `write_scores`. `ranking` is set if the labels contain both classes.
struct ScoreSummary {
    Index row_count = 0;
    Index outlier_count = 0;
    float threshold = 0;
    bool has_labels = false;
    std::optional<Ranking> ranking{};
};

/// Writes each row's id or 1-based number, "score" and "outlier", and then "column_1", "share_1" and so on: the
/// highest-contributing columns, and their fractions of the score. npy output has only "score" and "outlier".
ScoreSummary write_scores(const TableModel& model, io::TableReader& reader, const ApplyOptions& options = {},
                          const ScoreOptions& score_options = {});

/// Writes the latent vectors as "code_1", "code_2" and so on. Returns the row count, as do the functions below.
Index write_codes(const TableModel& model, io::TableReader& reader, const ApplyOptions& options = {});
/// Reads latent vectors, and writes the decoded columns in their original units and categories.
Index write_decoded(const TableModel& model, io::TableReader& reader, const ApplyOptions& options = {});
/// Writes the reconstruction of the model's columns, including missing values.
Index write_reconstructions(const TableModel& model, io::TableReader& reader, const ApplyOptions& options = {});
/// Copies all input columns, and imputes the missing values in the model's columns.
Index write_filled(const TableModel& model, io::TableReader& reader, const ApplyOptions& options = {});

}  // namespace xg::train
