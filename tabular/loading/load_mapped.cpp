// Loads an npy training file out of core: one pass computes the scales, and only a sample of rows stays in memory.
#include <xgrad/autodiff/ops/host.hpp>
#include <xgrad/autodiff/ops/shape.hpp>
#include <xgrad/io/array/npy_metadata.hpp>
#include <xgrad/tabular/loading/array_columns.hpp>
#include <xgrad/tabular/loading/load_mapped.hpp>
#include <xgrad/tabular/loading/scaling.hpp>
#include <xgrad/tabular/loading/table_rows.hpp>
#include <xgrad/tabular/loading/unscaled_table.hpp>
#include <xgrad/tabular/schema/cell_value.hpp>
#include <xgrad/train/data/mapped_dataset.hpp>

#include <numeric>
#include <random>
#include <ranges>

namespace xg::detail {
namespace {

using train::LoadTableOptions;
using train::Table;

class MappedLoader {
public:
    MappedLoader(const std::filesystem::path& path, const ColumnMetadata* metadata, const LoadTableOptions& options)
        : path_(path),
          options_(options),
          reader_(path, options.file),
          columns_(std::make_shared<ArrayColumns>(path, reader_, metadata, options)) {}

    Table load() && {
        select_sample_rows();
        ColumnStatistics statistics = compute_statistics();
        const Index initial_column_count = schema_.size();
        columns_->exclude_columns([&](std::size_t i) {
            const bool is_empty =
                schema_.columns[i].kind == train::Column::Kind::number && all_statistics_.count[i] == 0;
            return is_empty ? std::optional(train::LeftOut::Why::empty) : std::nullopt;
        });
        check_has_columns(reader_, schema_);
        if (schema_.size() < initial_column_count) statistics = compute_statistics();

        CellStore cells;
        for_each_chunk(sample_, [&](std::span<const Index> rows) {
            columns_->append_unscaled(rows, cells);
            table_.labels.append_range(columns_->read_labels(rows, reader_));
        });
        if (std::ssize(sample_) == row_count_) split_validation_rows(table_, cells, options_);
        fit_scales(schema_, &statistics, cells, table_.training_rows, reader_.head().is_uint8, options_.window > 1);
        check_has_variance(path_, schema_);
        apply_scales(schema_, cells, columns_->token_values());
        table_.schema = schema_;
        table_.values = std::move(cells).to_tensor();
        for (const auto [row, file_row] : std::views::enumerate(sample_)) {
            if (file_row != row) table_.moved.emplace_back(row, file_row);
        }
        if (table_.size() < row_count_)
            table_.mapped = {row_count_, options_.window, make_training_dataset(), compute_extreme_values()};
        return std::move(table_);
    }

private:
    /// Selects all rows if they fit in memory. Otherwise selects training rows followed by the validation rows. The
    /// training rows are spread over the file or, for a series, directly precede the validation rows.
    void select_sample_rows() {
        const Index row_bytes = std::max<Index>(schema_.size(), 1) * Index{sizeof(float)};
        const bool fits = row_count_ <= options_.memory / row_bytes;
        const Index min_sample_size = std::max<Index>(4 * options_.window, 64);
        const Index sample_size =
            fits ? row_count_ : std::min(row_count_, std::max(options_.memory / 4 / (row_bytes + 32), min_sample_size));
        const Index validation_count = std::min(compute_validation_row_count(row_count_, options_),
                                                sample_size == row_count_ ? row_count_ : sample_size / 2);
        validation_rows_ = options_.window > 1
                               ? std::ranges::to<std::set>(std::views::iota(row_count_ - validation_count, row_count_))
                               : sample_row_indices(validation_count, row_count_, options_.seed);
        if (options_.window > 1 || sample_size == row_count_) {
            sample_ = std::ranges::to<std::vector>(std::views::iota(row_count_ - sample_size, row_count_));
        } else {
            // Stratified sampling: one random row per equal interval, which avoids aliasing with periodic data.
            const Index interval = (row_count_ - validation_count) / (sample_size - validation_count);
            std::mt19937_64 engine(options_.seed);
            auto next_validation_row = validation_rows_.begin();
            for (Index i = 0, skipped_count = 0; i < sample_size - validation_count; ++i) {
                const auto start =
                    static_cast<Index>(static_cast<double>(i) * static_cast<double>(row_count_ - validation_count) /
                                       static_cast<double>(sample_size - validation_count));
                const Index rank = start + static_cast<Index>(engine() % static_cast<std::uint64_t>(interval));
                for (; next_validation_row != validation_rows_.end() && *next_validation_row <= rank + skipped_count;
                     ++next_validation_row)
                    ++skipped_count;
                sample_.push_back(rank + skipped_count);
            }
            sample_.append_range(validation_rows_);
        }
        table_.training_rows = sample_size - validation_count;
    }

    Index get_chunk_row_count() const {
        return std::max<Index>(1, (1 << 17) / columns_->array().shape().without_axis(0).numel());
    }

    void for_each_chunk(std::span<const Index> rows, const auto& action) const {
        // Reading one row also faults in its neighbors, so chunks are small.
        const auto chunk_size = static_cast<std::size_t>(std::min<Index>(get_chunk_row_count(), 64));
        for (std::size_t first = 0; first < rows.size(); first += chunk_size) {
            action(rows.subspan(first, std::min(chunk_size, rows.size() - first)));
            columns_->array().release();
        }
    }

    /// Validates every row and returns the training rows' statistics. Sets `all_statistics_` to those of all rows.
    ColumnStatistics compute_statistics() {
        const std::size_t width = schema_.columns.size();
        ColumnStatistics training(width);
        ColumnStatistics validation(width);
        auto next_validation_row = validation_rows_.begin();
        std::vector<Index> rows;
        for (Index first = 0; first < row_count_; first += get_chunk_row_count()) {
            rows.resize(static_cast<std::size_t>(std::min(get_chunk_row_count(), row_count_ - first)));
            std::ranges::iota(rows, first);
            columns_->validate_rows(rows, reader_);
            columns_->read_labels(rows, reader_);
            CellStore cells;
            columns_->append_unscaled(rows, cells);
            columns_->array().release();
            for (const Index row : rows) {
                const bool is_validation_row =
                    next_validation_row != validation_rows_.end() && *next_validation_row == row;
                (is_validation_row ? validation : training).add(cells.row(row - first), 0, width);
                if (is_validation_row) ++next_validation_row;
            }
        }
        all_statistics_ = training;
        all_statistics_.merge(validation);
        return training;
    }

    /// Returns three rows: each column's minimum, its maximum, and NaN if it has missing values.
    Tensor compute_extreme_values() const {
        CellStore cells;
        std::vector<Index> slots(schema_.columns.size());
        std::ranges::iota(slots, 0);
        cells.append(3, slots);
        for (std::size_t i = 0; i < slots.size(); ++i) {
            const bool is_categorical = all_statistics_.count[i] == 0;
            cells.row(0)[i] = is_categorical ? missing_value : all_statistics_.minimum[i];
            cells.row(1)[i] = is_categorical ? missing_value : all_statistics_.maximum[i];
            cells.row(2)[i] = all_statistics_.count[i] < row_count_ ? missing_value : all_statistics_.minimum[i];
        }
        apply_scales(schema_, cells, columns_->token_values());
        return std::move(cells).to_tensor();
    }

    train::Dataset make_training_dataset() const {
        const Index window = options_.window;
        std::vector<MappedDataset::RowRange> runs;
        Index first = 0;
        for (const Index row : validation_rows_) {
            runs.push_back({first, row - first});
            first = row + 1;
        }
        runs.push_back({first, row_count_ - first});
        runs.front().count -= window - 1;

        const auto read = [columns = columns_, window](std::span<const Index> starts) -> train::Batch {
            std::vector<Index> rows;
            for (const Index start : starts) {
                for (Index row = start; row < start + window; ++row) rows.push_back(row);
            }
            return {reshape(columns->read_values(rows), {std::ssize(starts), window * columns->schema.size()})};
        };
        const auto files =
            std::make_shared<const MappedFiles>(std::vector{columns_->array()}, read, options_.memory / 4);
        return train::Dataset(std::make_shared<const MappedDataset>(files, runs));
    }

    const std::filesystem::path& path_;
    const LoadTableOptions& options_;
    io::TableReader reader_;
    std::shared_ptr<ArrayColumns> columns_;
    train::Schema& schema_ = columns_->schema;
    Index row_count_ = columns_->row_count();
    std::set<Index> validation_rows_;
    std::vector<Index> sample_;  // the rows of `table_`
    ColumnStatistics all_statistics_{0};
    Table table_;
};

}  // namespace

std::optional<Table> load_mapped_table(const std::filesystem::path& path, const LoadTableOptions& options) {
    // Peeking at a pipe would consume its bytes.
    if (std::error_code unknown; path == "-" || !std::filesystem::is_regular_file(path, unknown)) return std::nullopt;
    InputFile file("TableReader", path);
    if (!file.peek(6).starts_with("\x93NUMPY")) return std::nullopt;
    const ArrayHeader header = read_npy_header(file);
    if (header.metadata_version > 0) {
        const ColumnMetadata metadata = ColumnMetadata::read(file, header);
        return MappedLoader(path, &metadata, options).load();
    }
    const bool is_large = header.shape.numel() > options.memory / Index{sizeof(float)};
    if (!is_large || !file.is_seekable() || header.fortran_order) return std::nullopt;
    return MappedLoader(path, nullptr, options).load();
}

}  // namespace xg::detail
