#pragma once

#include <xgrad/tabular/schema/names.hpp>
#include <xgrad/tabular/schema/schema.hpp>

namespace xg::detail {

/// Maps a schema's columns to the columns of an inference input.
class ColumnSources {
public:
    /// `reader` is null for in-memory rows.
    ColumnSources(const train::Schema& schema, io::TableHead head, const io::TableReader* reader);

    Index width() const { return std::ssize(head_.names); }
    /// The input's column index for each of the schema's columns.
    const std::vector<Index>& positions() const { return positions_; }
    std::optional<Index> find(std::string_view name) const;
    [[noreturn]] void fail(const std::string& message, std::optional<Index> line = {}, std::optional<Index> column = {},
                           std::vector<OptionHint> options = {}) const;

private:
    bool matches_by_name() const { return schema_.has_names && head_.has_header; }
    Index get_training_width() const { return schema_.size() + std::ssize(schema_.left_out); }
    void match_names();
    void match_positions();
    std::optional<Index> find_by_name(std::string_view name) const;

    const train::Schema& schema_;
    io::TableHead head_;
    const io::TableReader* reader_;
    NameIndex input_index_;
    NameIndex raw_name_index_;
    NameIndex training_index_;
    std::vector<Index> positions_;
};

}  // namespace xg::detail
