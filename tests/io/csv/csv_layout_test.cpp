#include "csv_files.hpp"

#include <zlib.h>

#include <algorithm>
#include <random>

using namespace std::string_view_literals;

TEST_CASE_FIXTURE(CsvFiles, "TableReader reads the same table from every CSV dialect") {
    for (const std::string_view text : {
             "a,b,c\n1.5,2,x\n-3,4,y\n",
             "a,b,c\n1.5,2,x\n-3,4,y",
             "\xEF\xBB\xBF\"a\",b,c\r\n1.5,2,x\r\n-3,4,y\r\n",
             "a,b,c\r1.5,2,x\r-3,4,y\r",
             "a,b,c\r\r\n1.5,2,x\r\r\n-3,4,y\r\r\n",
             "a\tb\tc\n1.5\t2\tx\n-3\t4\ty\n",
             "a;b;c\n1,5;2;x\n-3;4;y\n",
             "a;b;c\n1.5;2;x\n-3;4;y\n",
             "a | b | c\n1.5 | 2 | x\n-3 | 4 | y\n",
             "   a  b c \n 1.5  2 x \n  -3\t4 y\n",
             "sep=:\na:b:c\n1.5:2:x\n-3:4:y\n",
             "\"a\",\"b\",\"c\"\n\"1,5\",\"2\",\"x\"\n\"-3\", \"4\" ,\"y\"\n",
             " a , b , c \n 1.5 , 2\u00A0, x\n-3,\t4,y \n",
             "\n\na,b,c\n\n1.5,2,x\n,,\n  \n-3,4,y\n,,\n\n",
             "a,b,c\n1.5,2,x\n,,\n,,\na,b,c\n-3,4,y\n,,\n,,",
             "a,b,c,\n1.5,2,x,\n-3,4,y,\n",
             "a,b,c\n1.5,2,x,\n-3,4,y,\n",
             "a,b,c,,\n1.5,2,x\n-3,4,y\n",
             "Sales\na,b,c\n1.5,2,x\n-3,4,y\n",
             "Sales, by month\na,b,c\n1.5,2,x\n-3,4,y\n",
             "Sales, by month, net\n\na,b,c\n1.5,2,x\n-3,4,y\n",
             "Sales,,\nYear:,2024,\n,,\na,b,c\n1.5,2,x\n-3,4,y\n",
             "Numbers,,Words\na,b,c\n1.5,2,x\n-3,4,y\n",
             "\"Sales\na,b,c\n1.5,2,x\n-3,4,y\n",
             "# one, two, three\n#four\na,b,c\n1.5,2,x\n# five\n-3,4,y\n",
             "# made by a program\n# a b c\n1.5e+00 2 x\n-3.0e+00 4 y\n",
             "# a,b,c\n1.5,2,x\n-3,4,y\n",
             "a,b,c\n1.5,2,x\n\uFEFFa,b,c\n-3,4,y\n",
         }) {
        CAPTURE(text);
        CHECK(read(text) == "[a b c] 1.5 2 <x> / -3 4 <y>");
    }
    CHECK(read(repeat("# a long preamble\n", 10'000) + "a,b\n1,2\n") == "[a b] 1 2");
}

TEST_CASE_FIXTURE(CsvFiles, "TableReader distinguishes a header from a first row of data") {
    CHECK(read("1,2,3\n7,5,9\n") == "1 2 3 / 7 5 9");
    CHECK(read("0,1,2\n3,4,5\n") == "0 1 2 / 3 4 5");
    CHECK(read("6,,2\n") == "6 _ 2");
    CHECK(read("1,5;2,5\n3,5;4,5\n") == "1.5 2.5 / 3.5 4.5");
    CHECK(read("Sales\n1,2,3\n7,5,9\n") == "1 2 3 / 7 5 9");
    CHECK(read("ann,,\nbob,1,2\n") == "<ann> _ _ / <bob> 1 2");
    CHECK(read("#FF0000,1\n#00FF00,2\n") == "<#FF0000> 1 / <#00FF00> 2");
    CHECK(read("red,s\nblue,m\nred,l\n") == "<red> <s> / <blue> <m> / <red> <l>");
    CHECK(read("hue,size\nred,s\nhue,size\nblue,m\n") == "[hue size] <red> <s> / <blue> <m>");
    CHECK(read("#,name\n1,ann\n") == "[# name] 1 <ann>");
    CHECK(read("a,b\n") == "[a b]");
    CHECK(read("land,2019,2020,2021\nPeru,5,7,6\n") == "[land 2019 2020 2021] <Peru> 5 7 6");
    CHECK(read("a,a,a.1,\n1,2,3,4\n") == "[a a.2 a.1 Unnamed: 3] 1 2 3 4");

    CHECK(read("0,1,2\n0.5,1.0,2.5\n") == "[0 1 2] 0.5 1 2.5");
    CHECK(read("0,1,2,y\n0.5,1.0,2.5,1\n") == "[0 1 2 y] 0.5 1 2.5 1");
    CHECK(read(",0,1\n0,5,7\n1,6,2\n") == "[Unnamed: 0 0 1] 0 5 7 / 1 6 2");
    CHECK(read(",a\n0,x\n1,y\n") == "[Unnamed: 0 a] 0 <x> / 1 <y>");
    CHECK(read("\"a\" \"b\"\n\"1\" 5 7\n\"2\" 6 2\n") == "[Unnamed: 0 a b] 1 5 7 / 2 6 2");

    check_rejects("0,1\n5,3\n", "line 1: \"0,1\" may be a header or data; set .header = true, or .header = false");
    CHECK(read("0,1\n5,3\n", {.header = true}) == "[0 1] 5 3");
    CHECK(read("0,1\n5,3\n", {.header = false}) == "0 1 / 5 3");
    check_rejects("2,1.5x,3\n4,5,6\n", "line 1, column 2: \"1.5x\" is not a number");
    CHECK(read("x,y\n7,8\na,b\n1,2\n", {.skip_lines = 2}) == "[a b] 1 2");
    CHECK(read("a:b\n1:2\n", {.delimiter = ':'}) == "[a b] 1 2");
}

TEST_CASE_FIXTURE(CsvFiles, "in a CSV file of one column, a blank line between values is a missing value") {
    CHECK(read("v\n\n1\n\n\n2\n\"\"\n\n\n") == "[v] _ / 1 / _ / _ / 2 / _");
    CHECK(read("v\n1\n" + repeat("\n", 70'000) + "2\n") == "[v] 1 / " + repeat("_ / ", 70'000) + "2");
    CHECK(read("city\nNew York\nSan Jose\n") == "[city] <New York> / <San Jose>");
    CHECK(read("v\n1,5\n2,25\n") == "[v] 1.5 / 2.25");
    CHECK(read("1,5\n2,25\n", {.decimal = ','}) == "1.5 / 2.25");
    check_rejects("Net price\n1,5\n2,25\n", "line 2: \"1,5\" may be one number or two");
    CHECK(read("Net price\n1,5\n2,25\n", {.header = true}) == "[Net price] 1.5 / 2.25");
    CHECK(read("Net price\n1,5\n2,25\n", {.skip_lines = 1}) == "1 5 / 2 25");
}

TEST_CASE_FIXTURE(CsvFiles, "TableReader reports malformed CSV with its line number") {
    check_rejects("a,b,c\n1,2,3\n4,5\n", "data.csv\": line 3, column 3 (\"c\"): the row has 2 cells, but line 1 has 3");
    check_rejects("a,b\r\n1,\"x\r\ny\"\r\n\r\n3,4,5\r\n6,7\r\n", "line 5, column 3: the row has 3 cells");
    check_rejects("1,2\n3,4,5\n6,7,8\n", "line 2, column 3: the row has 3 cells");
    check_rejects("1,2\n3\n", "line 2, column 2: the row has 1 cell");
    check_rejects("a,b\n1.5,2,3\n4.5,5,6\n", "line 2, column 3: the row has 3 cells");
    check_rejects("a,b,c\nu,v\nw,x\ny,z\n", "line 2, column 3 (\"c\"): the row has 2 cells");
    check_rejects("a,b\n1,\"x\n2,y\n", "line 2: a quote is never closed");
    check_rejects("a,b\n1,\"x\n2,\"y\"\n", "line 2, column 2 (\"b\"): a quote is not closed");
    check_rejects("a,b\nx,1\ny,2\nTotal,3\n", "line 4: the last row contains the totals");
    CHECK(read("a,b\nx,1\ny,2\nTotal,9\n") == "[a b] <x> 1 / <y> 2 / <Total> 9");
    check_rejects("", "the file contains no table");
    check_rejects("\n,,\n", "the file contains no table");
    check_rejects("a,b\n", "decimal must be", {.decimal = ';'});
    check_rejects("a,b\n", "delimiter", {.delimiter = '"'});
    check_rejects("1-2\n-3\n", "delimiter", {.delimiter = '-'});
    CHECK(read("sep=1\na,b\n212,3\n") == "[a b] 212 3");
}

TEST_CASE_FIXTURE(CsvFiles, "TableReader rejects rows over the column and byte limits") {
    check_rejects(repeat("1,", 250'000) + "1\n", "line 1: the row has more than 250000 columns");
    check_rejects(std::string(40 << 20, 'x'), "line 1: the row is longer than 16 MB");
}

TEST_CASE_FIXTURE(CsvFiles, "TableReader requires UTF-8 unless encoding is set") {
    const std::string latin = "n,city\n1,Oslo\n2,Z\xFCrich\n";
    check_rejects(latin, "line 3, column 2 (\"city\"): \"Z?rich\" is not UTF-8; set .encoding");
    CHECK(read(latin, {.encoding = "windows-1252"}) == "[n city] 1 <Oslo> / 2 <Zürich>");
    check_rejects("n,\xC0\x80\n1,2\n", "line 1, column 2: ");
    check_rejects(latin, "\"klingon\" is unknown", {.encoding = "klingon"});
    check_rejects(latin, "the text is not valid ASCII", {.encoding = "ASCII"});

    // Some surrogate pairs of U+1F600 straddle a read boundary.
    const std::string utf16 = std::string("\xFF\xFEv\0\n\0"sv) + repeat("\x3D\xD8\x00\xDE\n\0"sv, 40'000);
    check_rejects(utf16, ".encoding = \"UTF-16\"");
    CHECK(read(utf16, {.encoding = "UTF-16"}) == "[v] " + repeat("<\U0001F600> / ", 39'999) + "<\U0001F600>");
}

TEST_CASE_FIXTURE(CsvFiles, "TableReader detects the format from magic bytes") {
    gzFile file = gzopen((directory / "packed").c_str(), "wb");
    gzputs(file, "a,b\n1,2\n");
    gzclose(file);
    const std::string compressed = read_file(directory / "packed");
    CHECK(read(compressed) == "[a b] 1 2");
    check_rejects(compressed.substr(0, compressed.size() - 5), "truncated");
    check_rejects("PK\3\4 and so on", ".xlsx");
    check_rejects("PAR1\x15\4", "Parquet");
    check_rejects("\x89PNG\r\n", "PNG image");
    check_rejects("\2\0\0\0\0\0\0\0{}"sv, "safetensors");
}

TEST_CASE_FIXTURE(CsvFiles, "random tables keep their cells and lines across blocks, in every dialect") {
    std::mt19937 random(1);
    for (const char delimiter : {',', ';', '\t', '|'}) {
        for (const std::string line_end : {"\n", "\r\n", "\r"}) {
            std::string text = std::string("n") + delimiter + "x" + delimiter + "note" + line_end;
            std::string expected = "[n x note]";
            std::vector<xg::Index> lines;
            for (xg::Index line = 2; text.size() < 150'000; ++line) {
                expected += lines.empty() ? " " : " / ";
                lines.push_back(line);
                const std::string n = std::to_string(random() % 20'000);
                std::string x = format_cell(static_cast<double>(random() % 10'000) / 16 - 300);
                expected.append(n).append(" ").append(x).append(" <w");
                if (delimiter == ';') std::ranges::replace(x, '.', ',');
                text.append(n).append(1, delimiter).append(x).append(1, delimiter).append("\"w");
                for (auto count = random() % 6; count > 0; --count) {
                    const std::string fragment =
                        std::array<std::string, 5>{line_end, "\"", ",", ";", "é"}[random() % 5];
                    text += fragment == "\"" ? "\"\"" : fragment;
                    expected += fragment;
                    line += fragment == line_end ? 1 : 0;
                }
                text += "w\"" + line_end;
                expected += "w>";
            }
            CHECK((read(text) == expected));
            xg::io::TableReader reader(directory / "data.csv");
            std::vector<xg::Index> actual;
            while (const auto* rows = reader.next())
                actual.insert(actual.end(), rows->lines.begin(), rows->lines.end());
            CHECK(actual == lines);
        }
    }
}

TEST_CASE_FIXTURE(CsvFiles, "TableReader reads rows longer than its initial buffer") {
    const std::string row = repeat("1.5,", 29'999) + "1.5\n";
    const std::string summary = repeat("1.5 ", 29'999) + "1.5";
    CHECK((read("Title\n" + row + row) == summary + " / " + summary));
}
