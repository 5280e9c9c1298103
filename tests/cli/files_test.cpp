// Input files in common dialects and layouts, and corrupt files.
#include "command.hpp"

#include <xgrad/io/array/npy.hpp>
#include <xgrad/io/text/format.hpp>

#include <algorithm>
#include <array>
#include <bit>

namespace xg::test {
namespace {

std::string make_npy_file(const std::string& descr, bool fortran, const std::string& shape,
                          const std::string& elements) {
    const std::string fields = format_text("{{'descr': '{}', 'fortran_order': {}, 'shape': ({}), }}", descr,
                                           fortran ? "True" : "False", shape);
    return std::string("\x93NUMPY\x01\x00\x76\x00", 10) + format_text("{:117}\n", fields) + elements;
}

std::string make_idx_file(std::initializer_list<std::uint32_t> shape, const std::string& pixels) {
    std::string file{0, 0, 8, static_cast<char>(shape.size())};
    for (const std::uint32_t size : shape) {
        for (const int shift : {24, 16, 8, 0}) file += static_cast<char>(size >> shift);
    }
    return file + pixels;
}

constexpr int array_row_count = 60;
constexpr int array_column_count = 6;
int get_array_value(int row, int column) { return (row * (column + 3) + column) % 101; }

template <class Element>
std::string make_array_bytes(bool big_endian = false, bool fortran = false) {
    std::string bytes;
    for (int index = 0; index < array_row_count * array_column_count; ++index) {
        const int cell = fortran ? get_array_value(index % array_row_count, index / array_row_count)
                                 : get_array_value(index / array_column_count, index % array_column_count);
        auto element = std::bit_cast<std::array<char, sizeof(Element)>>(static_cast<Element>(cell));
        if (big_endian) std::ranges::reverse(element);
        bytes.append(element.data(), element.size());
    }
    return bytes;
}

TEST_CASE_FIXTURE(Command, "every npy layout gives the same values") {
    write_file(make_npy_file("<f8", false, "60, 6", make_array_bytes<double>()), "plain.npy");
    run_checked("xgrad train plain.npy -o array.model --epochs 1");
    const Cells cells = parse_csv(run_checked("xgrad reconstruct array.model plain.npy --only-missing"));
    CHECK(cells[8][2] == std::to_string(get_array_value(7, 2)));
    const std::string scores = run_checked("xgrad score array.model plain.npy");

    const auto check_layouts = [&]<class Element>(char kind, Element) {
        for (const bool big_endian : {false, true}) {
            for (const bool fortran : {false, true}) {
                const std::string descr = format_text("{}{}{}",
                                                      sizeof(Element) == 1 ? '|'
                                                      : big_endian         ? '>'
                                                                           : '<',
                                                      kind, sizeof(Element));
                write_file(make_npy_file(descr, fortran, "60, 6", make_array_bytes<Element>(big_endian, fortran)),
                           "other.npy");
                CHECK_MESSAGE(run_checked("xgrad score array.model other.npy") == scores, descr, fortran);
            }
        }
    };
    check_layouts('f', float{});
    check_layouts('f', double{});
    check_layouts('i', std::int8_t{});
    check_layouts('i', std::int16_t{});
    check_layouts('i', std::int64_t{});
    check_layouts('u', std::uint8_t{});
    check_layouts('u', std::uint32_t{});
}

TEST_CASE_FIXTURE(Command, "npy output keeps the shape of images") {
    write_file(make_idx_file({60, 2, 3}, make_array_bytes<std::uint8_t>()), "images");
    run_checked("gzip images && xgrad train images.gz -o images.model --epochs 1 --latent 2");
    run_checked(
        "xgrad reconstruct images.model images.gz -o reconstructed.npy && xgrad encode images.model images.gz -o "
        "codes.npy");
    run_checked(
        "xgrad decode images.model codes.npy -o decoded.npy && xgrad score images.model images.gz -o scores.npy");
    CHECK(io::read_npy(directory / "reconstructed.npy").shape() == Shape{60, 2, 3});
    CHECK(io::read_npy(directory / "scores.npy").shape() == Shape{60, 2});
    CHECK((read("decoded.npy") == read("reconstructed.npy")));
}

TEST_CASE_FIXTURE(Command, "a truncated file, or one that declares 10^18 elements, is rejected with its path") {
    const std::string pixels = make_array_bytes<std::uint8_t>();
    for (const std::string& bytes :
         {make_npy_file("|u1", false, "61, 6", pixels), make_npy_file("<f4", false, "60, 6", "").substr(0, 40),
          make_npy_file("|u1", false, "1000000000000000000,", pixels),
          make_npy_file("<f4", true, "1000000000, 1000000000", pixels), make_idx_file({61, 2, 3}, pixels),
          make_idx_file({1'000'000, 1'000'000, 1'000'000}, pixels), std::string()}) {
        write_file(bytes, "broken");
        check_fails("xgrad train broken -o parcels.model", {"broken"});
    }
    run_checked("gzip -c parcels.csv | head -c 2000 > broken");
    check_fails("xgrad train broken -o parcels.model", {"broken"});

    const std::string model = read("parcels.model");
    const std::string huge_header =
        R"({"w":{"dtype":"F32","shape":[1000000000000000000],"data_offsets":[0,4000000000000000000]}})";
    for (const std::string& bytes :
         {model.substr(0, model.size() - 1), model.substr(0, 100),
          static_cast<char>(huge_header.size()) + std::string(7, '\0') + huge_header, read("parcels.csv")}) {
        write_file(bytes, "broken");
        check_fails("xgrad score broken parcels.csv", {"broken"});
        check_fails("xgrad info broken", {"broken"});
    }
}

TEST_CASE_FIXTURE(Command,
                  "an empty cell is missing, and a non-numeric token or a ragged row is an error with its position") {
    const std::string first_lines = "width,height,weight,size\n12,24,1200,small\n";
    write_file(first_lines + "6,,2,small\n", "missing.csv");
    const Cells scores = parse_csv(run_checked("xgrad score parcels.model missing.csv --top 4"));
    CHECK(std::ranges::count(scores[1], "height") == 1);
    CHECK(std::ranges::count(scores[2], "height") == 0);

    write_file(first_lines + "12,1.5x,1200,small\n", "token.csv");
    check_fails("xgrad score parcels.model token.csv", {"token.csv", "line 3", "column 2", "1.5x"});
    write_file(first_lines + "12,24,1200\n", "ragged.csv");
    check_fails("xgrad score parcels.model ragged.csv", {"ragged.csv", "line 3", "3 cells"});
    write_file(format_csv(make_parcels()) + "P401,12,1.5x,1200,small,0\n", "token.csv");
    check_fails("xgrad train token.csv -o new.model", {"token.csv", "line 402", "column 3", "1.5x"});
}

TEST_CASE_FIXTURE(Command, "every CSV dialect gives the same scores") {
    const std::string expected = run_checked("xgrad score parcels.model parcels.csv");
    const auto check_same_scores = [&](const std::string& bytes, const std::string& flags = "") {
        write_file(bytes, "saved.csv");
        CHECK_MESSAGE((run_checked("LC_ALL=de_DE.UTF-8 xgrad score parcels.model saved.csv " + flags) == expected),
                      bytes.substr(0, 120));
    };
    const Cells rows = make_parcels();
    check_same_scores(format_csv(rows));
    check_same_scores("\xEF\xBB\xBF" + format_csv(rows, ",", "\r\n"));
    check_same_scores(format_csv(rows, "\t"));
    check_same_scores(format_csv(rows, ",", "\n\n"));
    check_same_scores("Parcels of March\n\n" + format_csv(rows));

    std::string decimal_comma = format_csv(rows, ";");
    std::ranges::replace(decimal_comma, '.', ',');
    check_same_scores(decimal_comma);
    std::string quoted = '"' + format_csv(rows, "\",\"", "\"\n\"");
    quoted.pop_back();
    check_same_scores(quoted);
    std::string utf16 = "\xFF\xFE";
    for (const char character : format_csv(rows)) utf16 += {character, '\0'};
    check_same_scores(utf16, "--encoding UTF-16");
}

TEST_CASE_FIXTURE(Command, "train, score and encode report skipped rows") {
    run_checked("sed '3s/.*/,,,,,\\n/' parcels.csv > missing.csv");
    for (const std::string subcommand :
         {"train -o new.model --epochs 1", "score parcels.model", "encode parcels.model"}) {
        CHECK(run("xgrad " + subcommand + " missing.csv").err.contains("skipped 1 row of empty cells (line 3)\n"));
    }
}

}  // namespace
}  // namespace xg::test
