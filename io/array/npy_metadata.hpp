// Column names and categories of a table stored as npy. They follow the elements as JSON, which NumPy ignores, and a
// comment in the header gives their format version.
#pragma once

#include <xgrad/io/array/array_file.hpp>

#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace xg::detail {

struct ColumnMetadata {
    /// The format version that is written. Versions 1 to `version` are read.
    static constexpr int version = 1;

    /// A stored element is an index into `categories` if there are any, and otherwise the value minus `origin`.
    struct Column {
        std::string name;
        double origin = 0;
        std::vector<std::string> categories{};
    };

    /// Requires `header.metadata_version > 0`.
    static ColumnMetadata read(const InputFile& file, const ArrayHeader& header);
    std::string to_json() const;
    /// Returns an empty view if there is no such attribute.
    std::string_view get_attribute(std::string_view key) const;

    std::vector<Column> columns;
    bool has_header = false;
    /// The other top-level string entries of the JSON, as (key, value). The application defines their meaning.
    std::vector<std::pair<std::string, std::string>> attributes{};
};

/// Returns an error message unless `element` is NaN or an integer in [0, category_count).
std::optional<std::string> get_category_index_error(double element, std::size_t category_count);

}  // namespace xg::detail
