#include <xgrad/tabular/schema/date_syntax.hpp>

#include <doctest/doctest.h>

namespace xg::detail {

TEST_CASE("parse_timestamp orders fields from year to second, with both interpretations of a trailing year") {
    const TimestampCandidates iso = parse_timestamp("2024-01-31 08:15:30").value();
    CHECK(iso.primary == Timestamp{2024, 1, 31, 8, 15, 30});
    CHECK_FALSE(iso.month_first);
    const TimestampCandidates local = parse_timestamp("3/4/2024 8:15 PM").value();
    CHECK(local.primary == Timestamp{2024, 4, 3});
    CHECK(local.month_first == Timestamp{2024, 3, 4});
    for (const char* text : {"08:15:30", "1/31/24", "2024-01", "2024-01/31", "10.0.0.1"})
        CHECK_FALSE(parse_timestamp(text));
}

}  // namespace xg::detail
