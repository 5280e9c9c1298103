#pragma once

#include <xgrad/tabular/loading/column_profiler.hpp>
#include <xgrad/tabular/loading/table.hpp>

namespace xg::detail {

/// Returns the role that `options` assigns to each column. Throws if an option names no column, or if two options
/// conflict.
std::vector<ColumnRole> resolve_column_roles(const io::TableReader& reader, const train::LoadTableOptions& options);

/// The field of `LoadTableOptions` that assigns `role`. Empty for `ColumnRole::automatic`.
std::string_view get_option_name(ColumnRole role);

}  // namespace xg::detail
