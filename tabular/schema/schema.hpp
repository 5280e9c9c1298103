// Column types of a table, and the encoding of its cells as network inputs.
#pragma once

#include <xgrad/io/table/table.hpp>

#include <span>

namespace xg::train {

/// An input column of the model. A cell's *value* is one float: a scaled number, a category index, or 0 for a constant.
/// A missing cell is NaN. An unseen category, or a different number in a constant column, is `Column::unseen`.
struct Column {
    enum class Kind : std::uint8_t { number, category, constant };
    static constexpr float unseen = -1;

    /// Encodes a number in a numeric or constant column. Scaled values are clamped, so they are finite.
    float encode_number(double number) const;
    /// Decodes a value to the file's units. Returns NaN for a missing or unseen value, and for a non-numeric category.
    double number_of(float value) const;
    /// Decodes a value to its category. Empty for a missing or unseen value, and for a column without categories.
    std::string_view category_of(float value) const;

    std::string name;
    Kind kind = Kind::number;
    /// A number's value is (cell - center) / scale. A constant column's number is `center`.
    double center = 0;
    double scale = 1;
    std::vector<std::string> categories{};
    /// The offset subtracted from a cell before it is rounded to f32; `center` by default. Loading chooses it before
    /// the center is known, and inference reuses it to get bitwise identical values.
    std::optional<double> origin{};
    /// The column's index in the training file, from 0.
    Index position = 0;
};

/// A column of the training file that is excluded from the model.
struct LeftOut {
    enum class Why : std::uint8_t { ignored, id, label, date, text, empty };

    std::string name;
    Why why;
    Index position = 0;
};

/// The columns of a training file: the model's inputs in order, and the excluded columns.
struct Schema {
    static constexpr Index max_columns = 250'000;
    /// Each category is one input of the network.
    static constexpr Index max_categories_per_column = 1'000;
    static constexpr Index max_categories = 20'000;

    Index size() const { return std::ssize(columns); }

    std::vector<Column> columns;
    std::vector<LeftOut> left_out{};
    /// The names of the row id column and of the outlier label column. Empty if there is none.
    std::string id{};
    std::string label{};
    /// (columns), or for images the array's shape without its first axis.
    Shape row_shape{};
    /// Whether all columns use one global scale, which maps the training values to [0, 1], as for pixels.
    bool shares_scale = false;
    /// Whether the training file had a header. If not, inference inputs are matched by position.
    bool has_names = true;
    /// The training file's additional missing-value tokens, which also apply to inference inputs.
    std::vector<std::string> missing{};
};

/// Summarizes the column types in a bounded number of lines, each of which ends in a newline.
std::string describe(const Schema& schema);
/// Lists the excluded columns in one line, such as "key (id); day, hour (date or time)".
std::string describe_left_out(const Schema& schema);

/// Serialization to and from the JSON in a model file. `schema_from_json` validates every field.
std::string to_json(const Schema& schema);
Schema schema_from_json(std::string_view json);

}  // namespace xg::train
