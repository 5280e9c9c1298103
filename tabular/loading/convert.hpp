#pragma once

#include <xgrad/tabular/loading/table.hpp>

namespace xg::train {

/// The result of `convert_table`.
struct Conversion {
    /// The columns are not scaled.
    Schema schema;
    Index rows;
    io::SkippedLines skipped;
    std::string disorder;
};

/// Converts any table to an f32 npy file that can be memory-mapped, in constant memory. Column types are inferred as in
/// `load_table`, and the file stores the names and categories. The conversion needs up to twice the output's size on
/// disk.
Conversion convert_table(const std::filesystem::path& from, const std::filesystem::path& to,
                         const LoadTableOptions& options = {});

}  // namespace xg::train
