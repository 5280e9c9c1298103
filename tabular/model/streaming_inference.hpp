// The single-pass, block-by-block driver behind the functions of apply.hpp.
#pragma once

#include <xgrad/io/table/table_writer.hpp>
#include <xgrad/tabular/model/apply.hpp>

namespace xg::detail {

/// Returns `row_count` rows from `first_row` of a row-major buffer with `width` columns.
template <class Buffer>
auto get_rows(Buffer& buffer, Index first_row, Index width, Index row_count = 1) {
    return std::span(buffer.data() + first_row * width, static_cast<std::size_t>(row_count * width));
}

class StreamingInference {
public:
    /// One thread's rows of a block: [first_row, first_row + row_count).
    struct RowSlice {
        /// Returns this slice's rows of a block's output buffer.
        std::span<float> get_output(std::vector<float>& buffer) const {
            return get_rows(buffer, first_row, std::ssize(buffer) / block_row_count, row_count);
        }

        std::span<const float> values;  ///< the block's values, with the adjacent rows that its windows need
        Index values_offset;            ///< the row of `values` at which this slice starts
        Index first_row;
        Index row_count;
        Index block_row_count;
    };
    /// A buffer that is resized for each block to `width` floats per row.
    struct OutputBuffer {
        std::vector<float>& values;
        Index width;
    };
    using ComputeSlice = std::function<void(train::TableModel::Worker&, const RowSlice&)>;
    using RowCallback = std::function<void(const io::Rows&, Index row)>;

    /// `schema` is the model's, or that of its latent vectors. All arguments must outlive this object.
    StreamingInference(const train::TableModel& model, const train::Schema& schema, io::TableReader& reader,
                       const train::ApplyOptions& options);

    const train::ColumnMatch& match() const { return match_; }
    /// Returns the input column `requested_name`, which must exist. If that is unset, returns the column `default_name`
    /// if the input has it.
    std::optional<Index> find_column(const std::optional<std::string>& requested_name,
                                     const std::string& default_name) const;

    /// The first output column: none, the id if there is one, or else the row number. npy output never has one.
    enum class KeyColumn : std::uint8_t { none, id, id_or_row_number };
    /// Opens the output. `row_shape` and `use_f64` apply only to npy.
    io::TableWriter& open_output(KeyColumn key_column, std::vector<std::string> names, const Shape& row_shape = {},
                                 bool use_f64 = false);
    bool writes_text() const { return options_.json || io::TableWriter::supports_text(options_.output); }

    /// For each block, resizes `buffers`, calls `compute` on its slices in parallel, and then calls `write` for each
    /// row, after the key column. Commits the output and returns the row count. Rows of a series are buffered until all
    /// their windows are read.
    Index run(std::initializer_list<OutputBuffer> buffers, const ComputeSlice& compute, const RowCallback& write);

    /// `row` indexes the current block, and `column` the schema.
    bool is_missing(Index row, Index column) const {
        return std::isnan(values_[static_cast<std::size_t>((context_row_count_ + row) * schema_.size() + column)]);
    }
    /// Copies an input cell to the output: its original text, or an array's number.
    void copy_cell(const io::Rows& rows, Index row, Index column);

private:
    void compute_block(Index row_count, const ComputeSlice& compute);

    const train::TableModel& model_;
    const train::Schema& schema_;
    io::TableReader& reader_;
    const train::ApplyOptions& options_;
    train::ColumnMatch match_;
    std::optional<Index> id_column_;
    KeyColumn key_column_ = KeyColumn::none;
    std::optional<io::TableWriter> writer_;
    std::vector<train::TableModel::Worker> workers_;
    /// The values of the last `context_row_count_` written rows (at most `window - 1`), then of the pending rows.
    std::vector<float> values_;
    Index context_row_count_ = 0;
};

}  // namespace xg::detail
