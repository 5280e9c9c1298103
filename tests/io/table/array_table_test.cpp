#include "io/array/array_files.hpp"

#include <xgrad/io/table/table.hpp>

#include <numeric>

namespace {

struct ArrayTables : ArrayFiles {
    /// Returns all cells in row-major order.
    std::vector<double> read_cells(const std::string& bytes) const {
        xg::io::TableReader reader(write_file(bytes, "table"));
        std::vector<double> numbers;
        std::vector<xg::Index> lines;
        while (const xg::io::Rows* rows = reader.next()) {
            CHECK(std::ssize(rows->numbers) == rows->size() * std::ssize(reader.head().names));
            numbers.insert(numbers.end(), rows->numbers.begin(), rows->numbers.end());
            lines.insert(lines.end(), rows->lines.begin(), rows->lines.end());
        }
        CHECK(reader.next() == nullptr);
        std::vector<xg::Index> expected_lines(lines.size());
        std::ranges::iota(expected_lines, 1);
        CHECK(lines == expected_lines);
        return numbers;
    }

    void check_reads(const std::string& bytes, const std::vector<double>& expected) const {
        CHECK(read_cells(bytes) == expected);
        CHECK(read_cells(gzip_compress(bytes)) == expected);
    }

    void check_rejects(const std::string& bytes, const char* fragment) const {
        CHECK_THROWS_WITH_AS(read_cells(bytes), doctest::Contains(fragment), xg::Error);
        CHECK_THROWS_WITH_AS(read_cells(gzip_compress(bytes)), doctest::Contains(fragment), xg::Error);
    }
};

}  // namespace

TEST_SUITE("io") {
    TEST_CASE_FIXTURE(ArrayTables, "TableReader flattens an array's trailing axes into columns") {
        const std::string images = make_idx(0x08, {2, 1, 2}, {0, 1, 128, 255});
        const xg::io::TableHead head = xg::io::TableReader(write_file(images)).head();
        CHECK(head.names == std::vector<std::string>{"1", "2"});
        CHECK(head.row_shape == xg::Shape{1, 2});
        CHECK(head.is_array);
        CHECK(head.is_uint8);
        CHECK_FALSE(head.has_header);
        check_reads(images, {0, 1, 128, 255});
    }

    TEST_CASE_FIXTURE(ArrayTables, "a vector is one column, and its NaN is a missing cell") {
        xg::io::TableReader reader(write_file(make_npy(">f4", "(2,)", to_bytes<float>({1.5F, NAN}, true))));
        CHECK(reader.head().row_shape == xg::Shape{1});
        CHECK_FALSE(reader.head().is_uint8);
        const xg::io::Rows& rows = *reader.next();
        CHECK(rows.number(0, 0) == 1.5);
        CHECK(rows.is_missing(1, 0));
        check_reads(make_npy("|i1", "()", {'\xFD'}), {-3});
        check_reads(make_npy("<f8", "(0, 3)"), {});
        check_reads(make_npy("<f8", "(0, 3)", "", true), {});
    }

    TEST_CASE_FIXTURE(ArrayTables, "C and Fortran order give the same rows across blocks and bands") {
        constexpr std::size_t rows = 5000, height = 5, width = 7;
        std::vector<std::int32_t> row_major(rows * height * width);
        std::ranges::iota(row_major, 0);
        std::vector<std::int32_t> column_major(row_major.size());
        for (std::size_t i = 0; i < row_major.size(); ++i) {
            column_major[i / (height * width) + rows * (i / width % height + height * (i % width))] = row_major[i];
        }
        const std::vector<double> expected(row_major.begin(), row_major.end());
        check_reads(make_npy("<i4", "(5000, 5, 7)", to_bytes(row_major)), expected);
        check_reads(make_npy("<i4", "(5000, 5, 7)", to_bytes(column_major), true), expected);
    }

    TEST_CASE_FIXTURE(ArrayTables, "TableReader rejects arrays with a wrong size or column count") {
        for (const bool fortran : {false, true}) {
            check_rejects(make_npy("|u1", "(2, 2)", "123", fortran), "table\": truncated");
            check_rejects(make_npy("|u1", "(2, 2)", "12345", fortran), "the file has more data than the shape (2, 2)");
            check_rejects(make_npy("|u1", "(1000000000000, 2)", "12", fortran), "truncated");
            check_rejects(make_npy("|u1", "(1000000000000, 0)", "", fortran), "has no columns");
            check_rejects(make_npy("|u1", "(0, 1000000000000)", "", fortran),
                          "1000000000000 columns, and the limit is");
            check_rejects(make_npy("|u1", "(0, 250001)", "", fortran), "the limit is 250000");
        }
    }
}
