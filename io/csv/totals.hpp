// Detection of a spreadsheet's final row of column sums, which would otherwise be read as an outlier.
#pragma once

#include <xgrad/io/table/table.hpp>

#include <functional>
#include <optional>
#include <vector>

namespace xg::detail {

inline constexpr const char* totals_row_message = "the last row contains the totals of the rows above; remove it";

/// Detects, in constant memory, a last row that has a label such as "Total" and contains the sum of a column.
class TotalsRowDetector {
public:
    void add_rows(const io::Rows& rows);
    /// The line of the last row added, if that row is a totals row.
    std::optional<Index> line() const { return line_; }

private:
    std::vector<double> sums_;  ///< of the leading columns, including the last row
    Index row_count_ = 0;
    std::optional<Index> line_;
};

/// Whether the last row contains the sums of most columns, with or without a label. For callers that store all rows:
/// `get_number(row, column)` returns NaN for a cell that is not a number.
bool has_unlabeled_totals_row(Index row_count, Index column_count,
                              const std::function<double(Index, Index)>& get_number);

}  // namespace xg::detail
