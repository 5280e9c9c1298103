// Reads an npy or IDX array as a table: the first axis indexes rows, and the other axes are flattened into columns.
#include <xgrad/io/array/npy_metadata.hpp>
#include <xgrad/io/table/table_format.hpp>

#include <algorithm>
#include <numeric>

namespace xg::detail {
namespace {

/// A row-major array.
class ArrayTable : public io::TableReader::Format {
public:
    ArrayTable(InputFile input_file, const ArrayHeader& array)
        : Format(std::move(input_file)),
          header(array),
          row_count(array.shape.empty() ? 1 : array.shape[0]),
          elements(file, array) {
        head.is_array = true;
        head.row_shape = array.shape.size() > 1 ? array.shape.without_axis(0) : Shape{1};
        head.is_uint8 = array.element.kind == StoredElement::unsigned_integer && array.element.size == 1;
        const Index column_count = head.row_shape.numel();
        if (column_count == 0) file.fail("the shape ", array.shape, " has no columns");
        if (column_count > Index{max_table_columns}) {
            file.fail("the shape ", array.shape, " has ", column_count, " columns, and the limit is ",
                      max_table_columns);
        }
        for (Index column = 1; column <= column_count; ++column) head.names.push_back(std::to_string(column));
        block.columns = column_count;
    }

    const io::Rows* next() final {
        const Index count = std::min(get_block_row_count(), row_count - rows_read);
        if (count == 0) {
            check_end();
            return nullptr;
        }
        block.numbers.resize(static_cast<std::size_t>(count * block.columns));
        block.lines.resize(static_cast<std::size_t>(count));
        std::ranges::iota(block.lines, rows_read + 1);
        read_block();
        rows_read += count;
        return &block;
    }

protected:
    /// Sized so that a block fits in cache.
    Index get_block_row_count() const { return std::max<Index>(1, 65'536 / block.columns); }

    virtual void read_block() { elements.read(std::span(block.numbers)); }
    virtual void check_end() { elements.check_end(); }

    ArrayHeader header;
    Index row_count;
    Index rows_read = 0;
    ArrayElementReader elements;
    io::Rows block;
};

/// An array with a `ColumnMetadata`, which restores the original table's names, categories and offsets.
class ConvertedTable final : public ArrayTable {
public:
    ConvertedTable(InputFile input_file, const ArrayHeader& array)
        : ArrayTable(std::move(input_file), array), metadata_(ColumnMetadata::read(file, array)) {
        std::ranges::transform(metadata_.columns, head.names.begin(), &ColumnMetadata::Column::name);
        head.has_header = metadata_.has_header;
        if (head.has_header) head.raw_names = head.names;
        for (const ColumnMetadata::Column& column : metadata_.columns) {
            std::vector<double>& numbers = category_numbers_.emplace_back();
            for (const std::string& category : column.categories) numbers.push_back(io::parse_cell(category).number);
        }
    }

private:
    void read_block() override {
        ArrayTable::read_block();
        block.texts.assign(block.numbers.size(), {});
        for (std::size_t cell = 0, column = 0; cell < block.numbers.size();
             ++cell, column = column + 1 < head.names.size() ? column + 1 : 0) {
            const auto& [name, origin, categories] = metadata_.columns[column];
            double& number = block.numbers[cell];
            if (categories.empty() || std::isnan(number)) {
                if (origin != 0) number += origin;
                continue;
            }
            if (const auto error = get_category_index_error(number, categories.size()))
                fail(*error, block.lines[cell / head.names.size()], column);
            const auto category = static_cast<std::size_t>(number);
            block.texts[cell] = categories[category];
            number = category_numbers_[column][category];
        }
    }

    ColumnMetadata metadata_;
    std::vector<std::vector<double>> category_numbers_;  ///< NaN for a non-numeric category
};

/// Maps each column's index in Fortran order to its index in row-major order.
std::vector<Index> compute_row_major_indices(const Shape& shape) {
    std::vector<Index> indices{0};
    for (int axis = 0; axis < shape.size(); ++axis) {
        const std::size_t previous_count = indices.size();
        const Index stride = shape.numel(axis + 1, shape.size());
        for (Index step = 1; step < shape[axis]; ++step) {
            for (std::size_t i = 0; i < previous_count; ++i) indices.push_back(indices[i] + step * stride);
        }
    }
    return indices;
}

/// A Fortran-order array. It is read in bands of rows, or all at once if the file is not seekable.
class FortranTable final : public ArrayTable {
public:
    FortranTable(InputFile input_file, const ArrayHeader& array)
        : ArrayTable(std::move(input_file), array), column_indices_(compute_row_major_indices(head.row_shape)) {}

private:
    void read_block() override {
        if (rows_read == band_first_row_ + band_row_count_) read_band();
        column_values_.resize(block.lines.size());
        for (std::size_t column = 0; column < column_indices_.size(); ++column) {
            const Index first = static_cast<Index>(column) * band_row_count_ + rows_read - band_first_row_;
            convert_elements(header.element, &band_[to_byte_count(first)], std::span(column_values_));
            double* const out = block.numbers.data() + column_indices_[column];
            for (Index row = 0; row < block.size(); ++row) out[row * block.columns] = column_values_.data()[row];
        }
    }

    void read_band() {
        if (!file.is_seekable()) {
            band_row_count_ = row_count;
            band_ = file.read(header.data_bytes(), "its elements");
            return elements.check_end();
        }
        // A band is a multiple of the block size, and large enough to amortize one system call per column.
        const Index target_row_count =
            std::clamp<Index>(max_band_bytes / std::ssize(column_indices_) / get_element_size(), 1, 4096);
        band_first_row_ = rows_read;
        band_row_count_ = std::min(std::max<Index>(1, target_row_count / get_block_row_count()) * get_block_row_count(),
                                   row_count - rows_read);
        band_.resize(to_byte_count(band_row_count_ * block.columns));
        for (Index column = 0; column < block.columns; ++column) {
            file.read_at(header.data_offset + to_byte_count(column * row_count + band_first_row_),
                         &band_[to_byte_count(column * band_row_count_)], to_byte_count(band_row_count_));
        }
    }

    /// A seekable file's size was already checked when it was opened.
    void check_end() override {
        if (!file.is_seekable()) elements.check_end();
    }

    Index get_element_size() const { return static_cast<Index>(header.element.size); }
    std::size_t to_byte_count(Index count) const { return static_cast<std::size_t>(count * get_element_size()); }

    static constexpr Index max_band_bytes = 16 << 20;

    std::vector<Index> column_indices_;
    std::vector<unsigned char> band_;  ///< (columns, band_rows_), as stored
    Index band_first_row_ = 0;
    Index band_row_count_ = 0;
    std::vector<double> column_values_;  ///< one column of a block
};

}  // namespace

std::unique_ptr<io::TableReader::Format> open_npy_table(InputFile file) {
    const ArrayHeader header = read_npy_header(file);
    if (header.metadata_version > 0) return std::make_unique<ConvertedTable>(std::move(file), header);
    if (header.fortran_order) return std::make_unique<FortranTable>(std::move(file), header);
    return std::make_unique<ArrayTable>(std::move(file), header);
}

std::unique_ptr<io::TableReader::Format> open_idx_table(InputFile file) {
    const ArrayHeader header = read_idx_header(file);
    return std::make_unique<ArrayTable>(std::move(file), header);
}

}  // namespace xg::detail
