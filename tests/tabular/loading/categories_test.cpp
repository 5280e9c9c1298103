#include <xgrad/tabular/loading/vocabulary.hpp>

#include "tabular/table_files.hpp"

namespace xg::test {
namespace {

TEST_CASE("Vocabulary distinguishes tokens that differ in one byte") {
    detail::Vocabulary vocabulary;
    for (int pass = 0; pass < 2; ++pass) {
        std::uint32_t token_id = 0;
        for (std::size_t size = 0; size < 40; ++size) {
            for (std::size_t index = 0; index <= size; ++index) {
                std::string text(size, 'a');
                if (index < size) text[index] = 'b';
                CHECK(vocabulary.add(text) == ++token_id);
            }
        }
    }
}

TEST_CASE_FIXTURE(TableFiles, "load_table detects id columns across empty rows") {
    const train::Table table = load(make_csv("n,invoice_no,x", 30, [](int i) {
        return text(i == 9 ? ",,\n" : "", i + 1, ',', 100 + 7 * i, ',', i % 7, ".5");
    }));
    CHECK(table.size() == 31);
    CHECK(describe_left_out(table.schema) == "n, invoice_no (id)");
}

TEST_CASE_FIXTURE(TableFiles, "load_table treats serial days as dates only under a date-like name") {
    const train::Table table = load("order_date,time\n45391,45391\n,\n45332,45332\n,\n");
    CHECK(describe_left_out(table.schema) == "order_date (date or time)");
    CHECK(table.skipped.empty_rows.first_line == 5);
    CHECK(load_with_schema("time\n1\ntime\n2\n3\n", table.schema).skipped.repeated_headers.count == 1);
    CHECK(describe_left_out(load("Day,cost per day\n45391,45391\n45332,45332\n").schema) == "Day (date or time)");
    CHECK(throws_reader_error([&] { load("id,day\n1,2024-01-01\n2,2024-01-02\n"); },
                              {"only id (id); day (date or time); set .numbers"}));
}

}  // namespace
}  // namespace xg::test
