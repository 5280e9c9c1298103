#include <xgrad/io/text/format.hpp>
#include <xgrad/tabular/loading/time_order.hpp>
#include <xgrad/tabular/schema/names.hpp>
#include <xgrad/tabular/schema/token_kind.hpp>

#include <cmath>

namespace xg::detail {

TimeOrderChecker::TimeOrderChecker(const io::TableReader& reader) : reader_(reader) {
    if (reader.head().is_array) return;
    for (const std::string& name : reader.head().names) {
        const ColumnNameHint hint = classify_column_name(name);
        columns_.push_back({std::ssize(columns_), hint == ColumnNameHint::time || hint == ColumnNameHint::date});
    }
}

void TimeOrderChecker::MonotonicityCounter::add(const Timestamp& timestamp, Index line) {
    if (previous && timestamp != *previous) (timestamp > *previous ? increases : decreases).add(line);
    previous = timestamp;
}

void TimeOrderChecker::add_rows(const io::Rows& rows) {
    row_count_ += rows.size();
    for (Index row = 0; row < rows.size(); ++row) {
        for (TrackedColumn& column : columns_) add_cell(column, rows, row);
    }
}

void TimeOrderChecker::add_cell(TrackedColumn& column, const io::Rows& rows, Index row) {
    const Index line = rows.lines[static_cast<std::size_t>(row)];
    if (const double number = rows.number(row, column.position); !std::isnan(number)) {
        column.has_numbers = true;
        if (column.has_time_name || column.position == 0) column.counters[0].add({number}, line);
        return;
    }
    if (const auto candidates = parse_timestamp(rows.text(row, column.position))) {
        column.counters[0].add(candidates->primary, line);
        if (candidates->month_first) column.counters[1].add(*candidates->month_first, line);
    }
}

bool TimeOrderChecker::is_timestamp_column(Index position) const {
    // Fewer steps could be monotonic by chance.
    constexpr Index min_step_count = 20;
    if (columns_.empty()) return false;
    const TrackedColumn& column = columns_[static_cast<std::size_t>(position)];
    const MonotonicityCounter& counter = column.counters[0];
    return counter.get_step_count() >= min_step_count && counter.get_violations().count == 0 &&
           (column.has_time_name || counter.get_step_count() == row_count_ - 1);
}

std::string TimeOrderChecker::check_order(const train::Schema& schema, const train::ColumnMatch* match) const {
    using enum train::LeftOut::Why;
    const MonotonicityCounter* best = nullptr;
    std::optional<Index> best_position;
    for (const train::LeftOut& column : schema.left_out) {
        if (columns_.empty() || (column.why != date && column.why != id)) continue;
        const std::optional<Index> position = match != nullptr ? match->find(column.name) : column.position;
        if (!position) continue;
        const TrackedColumn& tracked = columns_[static_cast<std::size_t>(*position)];
        if (column.why == id && tracked.has_numbers && !tracked.has_time_name) continue;
        for (const MonotonicityCounter& counter : tracked.counters) {
            if (counter.get_step_count() == 0 ||
                (best != nullptr && counter.get_violation_rate() >= best->get_violation_rate()))
                continue;
            best = &counter;
            best_position = position;
        }
    }
    if (best == nullptr || best->get_violations().count == 0) return "";

    // Clock changes and concatenated logs cause a few violations. In shuffled rows, about half of the steps are
    // violations.
    constexpr Index min_shuffled_violations = 5;
    constexpr double min_shuffled_rate = 0.25;
    const auto [violation_count, line] = best->get_violations();
    if (violation_count >= min_shuffled_violations && best->get_violation_rate() > min_shuffled_rate) {
        reader_.fail(format_text("the rows are not in time order, which a window requires: {} of {} steps go the other "
                                 "way; sort the rows",
                                 violation_count, best->get_step_count()),
                     line, best_position, {{"ignore", "", "to this column in training if it is not the rows' time"}});
    }
    return format_text("{} is out of time order at {} row{} (first at line {}); windows follow the file's order",
                       quote_name(reader_.head().names[static_cast<std::size_t>(*best_position)]), violation_count,
                       violation_count == 1 ? "" : "s", line);
}

}  // namespace xg::detail
