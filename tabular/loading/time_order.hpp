#pragma once

#include <xgrad/tabular/schema/date_syntax.hpp>
#include <xgrad/tabular/schema/match.hpp>

#include <array>
#include <optional>
#include <string>
#include <vector>

namespace xg::detail {

/// Tracks the columns that may contain dates, to check that a series is sorted by time, ascending or descending.
class TimeOrderChecker {
public:
    explicit TimeOrderChecker(const io::TableReader& reader);

    void add_rows(const io::Rows& rows);
    /// Whether a numeric column is the series' timestamp: it is monotonic, and has a time-like name or comes first.
    bool is_timestamp_column(Index position) const;
    /// Checks the best-ordered of the schema's date columns, which `match` locates in an inference input. Throws if
    /// the rows are shuffled. Returns a warning if there are occasional order violations, and otherwise "".
    std::string check_order(const train::Schema& schema, const train::ColumnMatch* match = nullptr) const;

private:
    /// Counts the increasing and decreasing steps in a sequence of timestamps.
    struct MonotonicityCounter {
        void add(const Timestamp& timestamp, Index line);
        /// The steps against the prevailing direction.
        const io::SkippedLines::Kind& get_violations() const {
            return decreases.count <= increases.count ? decreases : increases;
        }
        Index get_step_count() const { return increases.count + decreases.count; }
        double get_violation_rate() const {
            return static_cast<double>(get_violations().count) / static_cast<double>(get_step_count());
        }

        std::optional<Timestamp> previous;
        io::SkippedLines::Kind increases, decreases;
    };
    struct TrackedColumn {
        Index position;
        bool has_time_name;
        bool has_numbers = false;
        /// One for each member of `TimestampCandidates`.
        std::array<MonotonicityCounter, 2> counters{};
    };

    static void add_cell(TrackedColumn& column, const io::Rows& rows, Index row);

    const io::TableReader& reader_;
    std::vector<TrackedColumn> columns_;
    Index row_count_ = 0;
};

}  // namespace xg::detail
