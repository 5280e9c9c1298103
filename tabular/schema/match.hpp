// Encoding of inference inputs, from a file or from memory, with a schema.
#pragma once

#include <xgrad/tabular/schema/schema.hpp>

#include <memory>
#include <optional>
#include <span>

namespace xg::train {

/// Locates a schema's columns in an input, and encodes its cells as values. Thread-safe.
class ColumnMatch {
public:
    /// Matches columns by name, ignoring order, case and spaces. A missing column is an error, and extra columns are
    /// ignored. If either file has no header, columns match by position, and the input must be as wide as the training
    /// file or as the schema. `schema` and `reader` must outlive the match.
    ColumnMatch(const Schema& schema, const io::TableReader& reader);
    /// For in-memory rows whose cells have these `names`.
    ColumnMatch(const Schema& schema, const std::vector<std::string>& names);

    /// Writes `values` of shape (rows, schema.size()). Text in a numeric column is an error that gives its line and
    /// column.
    void convert(const io::Rows& rows, std::span<float> values) const;
    /// Encodes one row of strings, which are parsed like CSV cells.
    void convert(std::span<const std::string> cells, std::span<float> values) const;
    /// Encodes one row of numbers, in which NaN is a missing value.
    void convert(std::span<const double> cells, std::span<float> values) const;

    /// The input's column index for the schema's `column`.
    Index get_source_index(Index column) const;
    /// The input's column index for `name`, if there is one.
    std::optional<Index> find(std::string_view name) const;

private:
    struct Lookup;
    std::shared_ptr<const Lookup> lookup_;
};

}  // namespace xg::train
