#include <xgrad/io/csv/heuristics.hpp>
#include <xgrad/io/csv/totals.hpp>
#include <xgrad/io/text/scanner.hpp>

#include <algorithm>
#include <cmath>

namespace xg::detail {
namespace {

/// Not finite if `total` is zero or NaN, so that such a cell never matches.
double compute_total_error(double sum_above, double total) { return std::abs(sum_above - total) / std::abs(total); }

}  // namespace

void TotalsRowDetector::add_rows(const io::Rows& rows) {
    const Index column_count = std::min<Index>(rows.columns, csv::labeled_totals_column_count);
    sums_.resize(static_cast<std::size_t>(column_count));
    row_count_ += rows.size();
    line_.reset();

    const Index last_row = rows.size() - 1;
    bool has_label = false;
    bool has_sum = false;
    for (Index column = 0; column < column_count; ++column) {
        double& sum = sums_[static_cast<std::size_t>(column)];
        for (Index row = 0; row <= last_row; ++row) {
            if (const double number = rows.number(row, column); std::isfinite(number)) sum += number;
        }
        const double total = rows.number(last_row, column);
        has_sum |= compute_total_error(sum - total, total) < csv::labeled_totals_tolerance;
        has_label |= matches_ignoring_case(rows.text(last_row, column), csv::total_labels);
    }
    if (row_count_ >= csv::min_labeled_totals_rows && has_label && has_sum) line_ = rows.lines.back();
}

bool has_unlabeled_totals_row(Index row_count, Index column_count,
                              const std::function<double(Index, Index)>& get_number) {
    if (row_count < csv::min_unlabeled_totals_rows) return false;
    const Index last_row = row_count - 1;
    Index nonzero_count = 0;
    Index total_count = 0;
    for (Index column = 0; column < column_count; ++column) {
        const double total = get_number(last_row, column);
        if (!(std::abs(total) > 0)) continue;
        ++nonzero_count;
        // A total exceeds each of its terms in magnitude, so for an ordinary last row this loop exits early.
        double sum = 0;
        Index row = 0;
        for (; row < last_row; ++row) {
            const double number = get_number(row, column);
            if (std::abs(number) >= std::abs(total)) break;
            if (!std::isnan(number)) sum += number;
        }
        if (row == last_row && compute_total_error(sum, total) <= csv::unlabeled_totals_tolerance) ++total_count;
    }
    return total_count >= csv::min_unlabeled_totals_columns && 2 * total_count > nonzero_count;
}

}  // namespace xg::detail
