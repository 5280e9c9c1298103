// Table data for the file and command cases.
#pragma once

#include "session.hpp"

#include <string>

namespace wide {

/// Returns a random f32 table with 32 columns, and 64 rows at the size "tiny" or 10,000 rows otherwise.
Tensor make_table(const CaseLabel& label);

/// Writes `table` with the column names x0, x1, ...
void write_csv(const std::string& path, TensorRef table);

}  // namespace wide
