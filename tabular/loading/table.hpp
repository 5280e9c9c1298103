// Loading of a table file as network inputs.
#pragma once

#include <xgrad/tabular/schema/match.hpp>
#include <xgrad/train/data/data.hpp>

namespace xg::train {

/// Per-column (`each`) or global (`shared`) scaling of the numeric columns.
enum class Scaling : std::uint8_t { automatic, each, shared };

/// Options for parsing, column roles, scaling and the validation split.
struct LoadTableOptions {
    io::TableOptions file{};
    /// Columns, by name or else by number from 1. `build_categories` and `numbers` override type inference.
    std::string id{};
    std::string label{};
    std::vector<std::string> ignore{};
    std::vector<std::string> categories{};
    std::vector<std::string> numbers{};
    /// By default, images and uint8 arrays get a global scale, and other columns are standardized individually.
    Scaling scaling = Scaling::automatic;

    /// The fraction of rows to use for validation, up to 10,000 rows. `seed` selects them.
    double validation = 0.1;
    std::uint64_t seed = 0;
    /// Above 1, the rows are a time series for a recipe with this window: they keep their order, and the last rows are
    /// the validation set.
    Index window = 1;
    /// Whether to keep each row's id, which a report needs.
    bool keep_ids = false;
    /// A memory budget in bytes. An npy file whose values exceed it stays on disk, and training keeps about this much
    /// of the file resident.
    Index memory = 256 << 20;
};

/// A file's rows as values, with the schema that encoded them.
struct Table {
    /// Additional state of a table whose file stays on disk. `values` is then a sample that includes all validation
    /// rows.
    struct Mapped {
        Index rows;
        Index window;
        /// One example per training row, or per window of rows.
        Dataset examples;
        /// Three rows: each column's minimum, its maximum, and NaN if it has missing values.
        Tensor extremes;
    };

    Index size() const { return values.size(0); }
    Index get_file_row_count() const { return mapped ? mapped->rows : size(); }
    Index get_file_training_row_count() const { return get_file_row_count() - size() + training_rows; }
    /// The index in the file, from 0, of a row of `values`.
    Index place_of(Index row) const;
    /// The id of a row of `values` if ids were kept, and otherwise its number in the file, from 1.
    std::string name_of(Index row) const;

    Schema schema;
    /// (rows, columns) in f32. The training rows come first, and only they determine the scales.
    Tensor values;
    Index training_rows = 0;
    /// Per row of `values`: 1 for an outlier, 0 for an inlier and -1 if unknown. Empty without a label column.
    std::vector<std::int8_t> labels{};
    /// The sorted (row of `values`, row of the file) pairs that differ, due to the validation split or to sampling.
    std::vector<std::pair<Index, Index>> moved{};
    /// The concatenated row ids in file order, and the end offset of each.
    std::string ids{};
    std::vector<std::size_t> id_ends{};
    /// The lines that the reader skipped.
    io::SkippedLines skipped{};
    /// For a series, a warning if its dates are out of order, and otherwise empty.
    std::string disorder{};
    std::optional<Mapped> mapped{};
};

/// Reads a training file, infers its column types and scales its values.
Table load_table(const std::filesystem::path& path, const LoadTableOptions& options = {});
/// Reads an inference input with `schema`. The rows keep their order, and `training_rows` is 0. If `window` is above 1,
/// the row count and the time order are checked.
Table load_table_as(const std::filesystem::path& path, const Schema& schema, const io::TableOptions& options = {},
                    Index window = 1);

/// Parses a label cell: 1 for an outlier, 0 for an inlier and -1 if it is missing. Throws for any other content.
std::int8_t parse_label(const io::TableReader& reader, const io::Rows& rows, Index row, Index column);

}  // namespace xg::train
