#include "io/array/array_files.hpp"
#include "io/fifo.hpp"
#include "io/file_size_limit.hpp"

#include <xgrad/io/table/table_writer.hpp>

#include <bit>
#include <cmath>
#include <random>
#include <regex>

namespace {

using xg::io::TableWriter;

struct TableWriterFiles : ArrayFiles {
    /// Returns the line that `write` produces, without its line end.
    template <class Write>
    std::string write_row(std::size_t column_count, Write write, std::string_view name = "out.csv") const {
        TableWriter writer(directory / name, std::vector<std::string>(column_count, "x"));
        write(writer);
        writer.end_row();
        writer.commit();
        const std::string bytes = read_file(directory / name);
        return bytes.substr(2 * column_count, bytes.size() - 2 * column_count - 1);
    }

    std::string write_text_cell(std::string_view text, std::string_view name = "out.csv") const {
        const auto write = [&](TableWriter& writer) { writer.text(text); };
        return write_row(1, write, name);
    }

    template <class T>
    std::string write_number_cell(T number) const {
        return write_row(1, [&](TableWriter& writer) { writer.number(number); });
    }

    static void write_two_rows(TableWriter&& writer) {
        writer.number(xg::Index{1});
        writer.number(0.1);
        writer.end_row();
        writer.numbers(std::vector{-2.5F, 3.0F});
        writer.end_row();
        writer.commit();
    }

    const std::vector<std::string> names{"a", "=b"};
};

}  // namespace

TEST_SUITE("io") {
    TEST_CASE_FIXTURE(TableWriterFiles, "TableWriter selects the format by extension, ignoring case") {
        const std::vector<std::pair<std::string, std::string>> files{
            {"out.csv", "a,'=b\n1,0.1\n-2.5,3\n"},
            {"out", "a,'=b\n1,0.1\n-2.5,3\n"},
            {"out.TSV", "a\t'=b\n1\t0.1\n-2.5\t3\n"},
            {"out.Npy", make_padded_npy("<f4", "(2, 2)", to_bytes<float>({1, 0.1F, -2.5F, 3}))},
        };
        for (const auto& [name, bytes] : files) {
            write_two_rows(TableWriter(directory / name, names));
            CHECK(read_file(directory / name) == bytes);

            const Fifo pipe(directory / ("pipe-" + name));
            write_two_rows(TableWriter(directory / ("pipe-" + name), names));
            CHECK(pipe.drain() == bytes);
        }
        write_two_rows(TableWriter(directory / "wide.npy", names, {2, 1}, true));
        CHECK(read_file(directory / "wide.npy") ==
              make_padded_npy("<f8", "(2, 2, 1)", to_bytes<double>({1, 0.1, -2.5, 3})));
    }

    TEST_CASE_FIXTURE(TableWriterFiles, "TableWriter rejects the extensions of unsupported formats") {
        for (const char* name : {"out.csv.gz", "out.XLSX", "out.json", "out.parquet", "out.npz"}) {
            CHECK_THROWS_WITH(TableWriter(directory / name, names),
                              doctest::Contains("as .csv, .tsv or .npy, not as ."));
        }
        CHECK(count_files() == 0);
    }

    TEST_CASE_FIXTURE(TableWriterFiles, "TableWriter writes the shortest representation of a number") {
        CHECK(write_number_cell(0.1F) == "0.1");
        CHECK(write_number_cell(0.1 + 0.2) == "0.30000000000000004");
        CHECK(write_number_cell(1e6F) == "1000000");
        CHECK(write_number_cell(1e20) == "1e+20");
        CHECK(write_number_cell(xg::Index{9'007'199'254'740'993}) == "9007199254740993");
        CHECK(write_number_cell(NAN) == "\"\"");
        CHECK(write_row(3, [](TableWriter& writer) { writer.numbers(std::vector{NAN, INFINITY, NAN}); }) == ",inf,");
    }

    TEST_CASE_FIXTURE(TableWriterFiles, "TableWriter's floats round-trip in a file larger than its buffer") {
        std::mt19937 random(1);
        std::vector<float> values(70'000);
        for (float& value : values) value = std::bit_cast<float>(static_cast<std::uint32_t>(random() % 0x7F80'0000));
        for (const char* name : {"out.csv", "out.npy"}) {
            TableWriter writer(directory / name, {"x"});
            for (const float value : values) {
                writer.number(value);
                writer.end_row();
            }
            writer.commit();
        }
        CHECK((read_file(directory / "out.npy") == make_padded_npy("<f4", "(70000, 1)", to_bytes(values))));
        std::vector<float> read_back;
        std::istringstream lines(read_file(directory / "out.csv").substr(2));
        for (std::string line; std::getline(lines, line);) read_back.push_back(std::strtof(line.c_str(), nullptr));
        CHECK(read_back == values);
    }

    TEST_CASE_FIXTURE(TableWriterFiles, "TableWriter quotes text only when necessary") {
        for (const char* plain : {"two words", "a-b=c", "né", "-5", "+.5", "-1e-999", "007"})
            CHECK(write_text_cell(plain) == plain);
        CHECK(write_text_cell("") == "\"\"");
        CHECK(write_text_cell("a, -b") == "\"a, -b\"");
        CHECK(write_text_cell("5\" disk") == "\"5\"\" disk\"");
        CHECK(write_text_cell("two\r\nlines") == "\"two\r\nlines\"");
        CHECK(write_text_cell(" padded") == "\" padded\"");
    }

    TEST_CASE_FIXTURE(TableWriterFiles, "TableWriter escapes spreadsheet formulas") {
        for (const std::string formula : {"=1+1", "+A1", "-5+1", "@SUM(A1)", "-inf", "-.", "--5", "＝1"}) {
            CHECK(write_text_cell(formula) == "'" + formula);
        }
        CHECK(write_text_cell("  =1") == "\"'  =1\"");
        CHECK(write_text_cell("\tx") == "\"'\tx\"");
        CHECK(write_text_cell("\rx") == "\"'\rx\"");
        CHECK(write_text_cell("a;=1") == "\"a;'=1\"");
        CHECK(write_text_cell("a;\"=1") == "\"a;'\"\"=1\"");
        CHECK(write_text_cell("a\n@b") == "\"a\n'@b\"");
        CHECK(write_text_cell("a,=1", "out.tsv") == "\"a,'=1\"");
        CHECK(write_row(2, [](TableWriter& writer) {
                  writer.text("-5");
                  writer.text("1+f(x)");
              }) == "-5,\"1+f(x)\"");
    }

    TEST_CASE_FIXTURE(TableWriterFiles, "TableWriter's random text contains no formula under any delimiter") {
        constexpr std::string_view alphabet = "=+-@\t\r\n;,\" a";
        std::mt19937 random(1);
        TableWriter writer(directory / "out.tsv", names);
        for (int count = 1; count <= 2000; ++count) {
            std::string text(random() % 6, ' ');
            for (char& c : text) c = alphabet[random() % alphabet.size()];
            writer.text(text);
            if (count % 2 == 0) writer.end_row();
        }
        writer.commit();
        const std::string bytes = read_file(directory / "out.tsv");
        CHECK(bytes.size() > 8000);
        CHECK_FALSE(std::regex_search(bytes, std::regex("[\t\r\n;,][ \"]*[-=+@]")));
    }

    TEST_CASE_FIXTURE(TableWriterFiles, "TableWriter rejects a ragged row, and text in npy") {
        {
            TableWriter writer(directory / "out.npy", names);
            CHECK_FALSE(writer.supports_text());
            CHECK_THROWS_WITH(writer.text("x"), doctest::Contains("cannot store text"));
            writer.number(1.0);
            CHECK_THROWS_WITH(writer.end_row(), doctest::Contains("a row has 1 cells for 2 columns"));
            CHECK_THROWS_WITH(writer.commit(), doctest::Contains("before end_row()"));
        }
        CHECK(count_files() == 0);
    }

    TEST_CASE_FIXTURE(TableWriterFiles, "TableWriter reports a failed write and keeps the old file") {
        const auto path = write_file("old", "out.csv");
        const auto exceed_size_limit = [&] {
            const FileSizeLimit limit(10);
            write_two_rows(TableWriter(path, names));
        };
        CHECK_THROWS_WITH_AS(exceed_size_limit(), doctest::Contains("out.csv\": File too large"), xg::Error);
        CHECK(read_file(path) == "old");
        CHECK(count_files() == 1);
    }

    TEST_CASE_FIXTURE(TableWriterFiles, "TableWriter writes to a device") {
        write_two_rows(TableWriter("/dev/null", names));
        CHECK(std::filesystem::is_character_file("/dev/null"));
        CHECK_THROWS_WITH(write_two_rows(TableWriter("/dev/full", names)), doctest::Contains("No space left"));
    }
}
