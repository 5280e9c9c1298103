// Tests of which lines become rows, and of text cells.
#include "csv_files.hpp"

#include <xgrad/io/text/csv_text.hpp>

#include <numeric>
#include <random>

TEST_CASE_FIXTURE(CsvFiles, "TableReader::skipped counts each kind of skipped line") {
    const auto skipped = [&](std::string_view text, const xg::io::TableOptions& options = {}) {
        xg::io::TableReader reader(write_file(text), options);
        while (reader.next() != nullptr) continue;
        return describe(reader.skipped());
    };
    CHECK(skipped("\na,b\n\n1,2\n  \n3,4\n\n").empty());
    CHECK(skipped("Sales\na,b\n1,2\n", {.skip_lines = 1}).empty());
    CHECK(skipped("Sales\n\na,b\nkg,m\n1,2\n,\n3,4\n,\na,b\n# end\n5,6\n7,8\n,\n") ==
          "skipped 1 line above the table (line 1), 1 row of units (line 4), 2 rows of empty cells (first at line 8), "
          "1 repeat of the header (line 9), 1 comment (line 10)");
    CHECK(skipped("a,b\n1,2\n" + repeat(",\n", 40'000)) == "skipped 40000 rows of empty cells (first at line 3)");
}

TEST_CASE_FIXTURE(CsvFiles, "a line of only delimiters is a row of missing cells if a row follows it") {
    CHECK(read("a,b\n,\n1,x\n,\n\"\", \n\"2\",NA\n,\n") == "[a b] _ _ / 1 <x> / _ _ / _ _ / 2 _");
    CHECK(read("a,b,c\n1,2,3\n,\n4,5,6\n,,\n# next\n7,8,9\n") == "[a b c] 1 2 3 / 4 5 6 / 7 8 9");

    xg::io::TableReader reader(write_file("a,b\n1,2\n" + repeat(",\n", 40'000) + "3,4\n"));
    std::vector<xg::Index> lines;
    while (const auto* rows = reader.next()) lines.insert(lines.end(), rows->lines.begin(), rows->lines.end());
    std::vector<xg::Index> expected(40'002);
    std::ranges::iota(expected, 2);
    CHECK(lines == expected);
    CHECK(reader.skipped().empty_rows.count == 0);
}

TEST_CASE_FIXTURE(CsvFiles, "TableReader skips a units row but keeps a row that may be data") {
    CHECK(read("a,b,c,d\n,kg/m3,$,-\nx,1,2,3\ny,4,5,6\n") == "[a b c d] <x> 1 2 3 / <y> 4 5 6");
    CHECK(read("a;b\n[lux];°C\n1,5;2\n3;4\n") == "[a b] 1.5 2 / 3 4");
    CHECK(read("a,b\nm,kg\nf,1\nm,2\n") == "[a b] <m> <kg> / <f> 1 / <m> 2");
    CHECK(read("a,b\nerror,error\n1,2\n3,4\n") == "[a b] <error> <error> / 1 2 / 3 4");
    CHECK(read("a,b\nN/A,-\n1,2\n3,4\n") == "[a b] _ _ / 1 2 / 3 4");
}

TEST_CASE_FIXTURE(CsvFiles, "an evenly spaced numeric first row is a header, and an uneven one is data") {
    check_rejects("400.5,401\n1,2\n3,1\n2,2\n", "may be a header or data");
    CHECK(read("400.5,901\n1,2\n3,1\n2,2\n").starts_with("400.5 901 / 1 2"));
    const std::string rows = repeat("1,2,1,2,1,2,1,2\n3,1,3,1,3,1,3,1\n", 2);
    CHECK(read("400.5,401,401.5,402,402.5,403,403.5,404\n" + rows).starts_with("[400.5 401 "));
    CHECK(read("404,403.5,403,402.5,402,401.5,401,400.5\n" + rows).starts_with("[404 403.5 "));
    CHECK(read("400.5,401,399.5,402,402.5,403,403.5,404\n" + rows).starts_with("400.5 401 "));
}

TEST_CASE_FIXTURE(CsvFiles, "delimiter detection does not split a single column of labels at spaces") {
    CHECK(read("room\nRoom 1\nHall 2\n") == "[room] <Room 1> / <Hall 2>");
    CHECK(read("the room\nRoom 1\nRoom 2\n") == "[the room] <Room 1> / <Room 2>");
    CHECK(read("name size\nx 1\ny 2\n") == "[name size] <x> 1 / <y> 2");
}

TEST_CASE_FIXTURE(CsvFiles, "error messages replace control characters in column names") {
    check_rejects("a,\"b\n\x1B[2J\"\n1,2\n3\n4,5\n", "column 2 (\"b??[2J\")");
}

TEST_CASE_FIXTURE(CsvFiles, "formula-escaped text round-trips through TableReader") {
    for (const char delimiter : {',', '\t'}) {
        for (const std::string text : {"-small", "=x", "@a", "+ b", "a;=b", "a,-b", "\"=q", "＝x", "'tis", "it's, -"}) {
            std::string cell;
            xg::detail::append_csv_text(cell, text, delimiter, false);
            const std::string csv = cell + delimiter + "n\n" + (cell + delimiter).append("1\n");
            CHECK(read(csv, {.delimiter = delimiter}) == ("[" + text).append(" n] <").append(text).append("> 1"));
        }
    }
    CHECK(read("a;b\n'-1,5;'-12%\n") == "[a b] -1.5 -0.12");
}

TEST_CASE_FIXTURE(CsvFiles, "the fast text path agrees with the quoted-cell path") {
    const std::string_view fragments[] = {"a",  "N", "A", "n", "o", "inf", "null",           " ",
                                          "\t", "é", "1", "-", "$", "R",   "fifteen letters"};
    std::mt19937 random(1);
    std::string unquoted = "a,b\n" + repeat("x,y\n", 300);
    std::string quoted = unquoted;
    for (int cell = 0; cell < 6000; ++cell) {
        std::string text;
        for (auto count = random() % 4; count > 0; --count) text += fragments[random() % std::size(fragments)];
        unquoted += text + ",\n"[cell % 2];
        quoted += '"' + text + '"' + ",\n"[cell % 2];
    }
    CHECK(read(unquoted, {.header = true}) == read(quoted, {.header = true}));
    CHECK(read("a,b\nno,1\nNA,2\nInf,3\nvoid,4\nM,5\n", {.missing = {"void"}}) ==
          "[a b] <no> 1 / _ 2 / inf 3 / _ 4 / <M> 5");
}
