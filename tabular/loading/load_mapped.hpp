#pragma once

#include <xgrad/tabular/loading/table.hpp>

namespace xg::detail {

/// Loads an npy file that `convert_table` wrote, or that exceeds `options.memory`. Returns nothing for any other file.
std::optional<train::Table> load_mapped_table(const std::filesystem::path& path,
                                              const train::LoadTableOptions& options);

}  // namespace xg::detail
