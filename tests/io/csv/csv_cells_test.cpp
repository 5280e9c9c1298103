#include "csv_files.hpp"

#include <xgrad/io/csv/fast_number.hpp>
#include <xgrad/io/csv/number_parser.hpp>

#include <algorithm>
#include <cstdio>
#include <random>

TEST_CASE("parse_cell parses signs, separators, currencies and percentages") {
    constexpr double infinity = std::numeric_limits<double>::infinity();
    const std::pair<std::string_view, double> cases[] = {
        {"+1", 1},
        {" 1e3 ", 1000},
        {".5", 0.5},
        {"5.", 5},
        {"007", 7},
        {"\u22122.5E\u22121", -0.25},
        {"1,234,567.5", 1234567.5},
        {"12,34,567", 1234567},
        {"1\u202F234", 1234},
        {"1'234.5", 1234.5},
        {"12.3%", 0.123},
        {"-$5", -5},
        {"$-5", -5},
        {"5 €", 5},
        {"($1,200.50)", -1200.5},
        {"2.5-", -2.5},
        {"-inf", -infinity},
        {"Infinity", infinity},
        {"1e999", infinity},
        {"1e-999", 0},
    };
    for (const auto& [text, number] : cases) {
        CAPTURE(text);
        CHECK(xg::io::parse_cell(text).number == number);
    }
    for (const std::string_view token : {"1.5x", "1,5", "1,23.5", "0,123", "1.2.3", "1e", "e5", "--1", "0x10", "(1)",
                                         "2024-01-05", "10:30", "$", "%", "None", "-", "info"}) {
        CAPTURE(token);
        CHECK(std::isnan(xg::io::parse_cell(token).number));
        CHECK(xg::io::parse_cell(token).text == token);
    }
    for (const std::string_view missing : {"", " ", "NA", "N/A", "NaN", "null", "#N/A", "?"}) {
        CHECK(std::isnan(xg::io::parse_cell(missing).number));
        CHECK(xg::io::parse_cell(missing).text.empty());
    }
}

TEST_CASE_FIXTURE(CsvFiles, "CSV numbers equal strtod's results exactly") {
    std::mt19937_64 random(2);
    std::string text = "a;b\n0.5;0.5\n";
    std::vector<double> expected{0.5, 0.5};
    for (int i = 0; i < 40'000; ++i) {
        const int range = i % 7 == 0 ? 2100 : 80;
        const double value = std::ldexp(std::uniform_real_distribution(-1.0, 1.0)(random),
                                        std::uniform_int_distribution(-range / 2, range / 2)(random));
        char cell[400];
        std::snprintf(cell, sizeof cell, std::array{"%.*g", "%.*e", "%.*f"}[random() % 3],
                      static_cast<int>(random() % 22), value);
        text.append(cell).append(i % 2 == 0 ? ";" : "\n");
        expected.push_back(std::strtod(cell, nullptr));
    }
    for (const char decimal : {'.', ','}) {
        std::ranges::replace(text, '.', decimal);
        xg::io::TableReader reader(write_file(text));
        std::vector<double> actual;
        while (const auto* rows = reader.next())
            actual.insert(actual.end(), rows->numbers.begin(), rows->numbers.end());
        CHECK((actual == expected));
    }
}

TEST_CASE_FIXTURE(CsvFiles, "tokens such as None are missing values only in numeric columns") {
    CHECK(read("n,pet\n1,None\nNone,cat\n-,-\n2,NA\n") == "[n pet] 1 <None> / _ <cat> / _ <-> / 2 _");
    CHECK(read("a,b\n1,1.5x\n2,3\n") == "[a b] 1 <1.5x> / 2 3");
    CHECK(read("a,b\n-999,void\n-999.0,3\n1,2\n", {.missing = {"-999", "void"}}) == "[a b] _ _ / _ 3 / 1 2");
    CHECK(read("a,b\n\"Big\" Joe,5\"\n\"say \"\"hi\"\"\",1\n") == "[a b] <\"Big\" Joe> <5\"> / <say \"hi\"> 1");
}

TEST_CASE_FIXTURE(CsvFiles, "TableReader detects decimal separators and rejects ambiguous ones") {
    CHECK(read("a;b\n1.234,5;1.234\n2,5;17\n") == "[a b] 1234.5 1234 / 2.5 17");
    CHECK(read("a;b\n1,234;0,5\n") == "[a b] 1.234 0.5");
    CHECK(read("a;b\n1,5;47.25\n") == "[a b] 1.5 47.25");
    CHECK(read("a,b\n\"1,234\",1.234\n") == "[a b] 1234 1.234");
    CHECK(read("a\tb\n-1.234\t5.678\n") == "[a b] -1.234 5.678");
    CHECK(read("a,b\n\"1,2\",0.5\n3,1.5\n") == "[a b] <1,2> 0.5 / 3 1.5");
    CHECK(read("a;b\n192.168.100.200;0,5\n") == "[a b] <192.168.100.200> 0.5");

    check_rejects("a;b\n1.234;5\n", "line 2, column 1 (\"a\"): \"1.234\" may have a decimal or a thousands separator");
    check_rejects("a\tb\n2.000\t5\n45\t6\n", "set .decimal = '.', or .decimal = ','");
    CHECK(read("a;b\n1.234;5\n", {.decimal = '.'}) == "[a b] 1.234 5");
    CHECK(read("a;b\n1.234;5\n", {.decimal = ','}) == "[a b] 1234 5");

    const std::string commas = "a;b\n" + repeat("1,5;2\n", 1000);
    check_rejects(commas + "1.234;2\n",
                  "line 1002, column 1 (\"a\"): \"1.234\" may have a decimal or a thousands separator");
    check_rejects(commas + "1.5;2\n", "\"1.5\" has a decimal point among decimal commas");
    CHECK(read(commas + "1.5;2\n", {.decimal = ','}).ends_with("<1.5> 2"));

    const std::string integers = "a;b\n" + repeat("1;2\n", 1000);
    CHECK(read(integers + "2,5;2\n").ends_with("2.5 2"));
    check_rejects(integers + "2,500;2\n", "line 1002");
    check_rejects(integers + "2.5;2\n2,5;2\n", "line 1003");
}

TEST_CASE("try_parse_fast_number agrees with parse_number on every cell that it accepts") {
    constexpr std::string_view alphabet = "00112345678999.,-+eE";
    std::mt19937 random(1);
    int accepted_count = 0;
    for (int trial = 0; trial < 20'000; ++trial) {
        std::string cell(1 + random() % 8, ' ');
        for (char& c : cell) c = alphabet[random() % alphabet.size()];
        const std::string line = cell + std::string(16, '\n');
        const char decimal = trial % 2 == 0 ? '.' : ',';
        double number = 0;
        if (xg::detail::try_parse_fast_number(line.data(), decimal, number) != line.data() + cell.size()) continue;
        ++accepted_count;
        CAPTURE(cell);
        CHECK(number == xg::detail::parse_number(cell, decimal));
    }
    CHECK(accepted_count > 1000);
}
