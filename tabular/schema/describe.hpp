// A summary of a schema's column types, which the terminal and the report format separately.
#pragma once

#include <xgrad/tabular/schema/schema.hpp>

namespace xg::detail {

/// The columns of one kind, such as "categories", in a bounded number of lines.
struct ColumnGroup {
    std::string_view heading;
    std::vector<std::string> lines;
};

/// Returns the non-empty groups.
std::vector<ColumnGroup> describe_column_groups(const train::Schema& schema);
/// Returns a heading such as "Using 4 of 6 columns:".
std::string describe_column_usage(const train::Schema& schema);

}  // namespace xg::detail
