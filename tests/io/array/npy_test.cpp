#include "array_files.hpp"

#include <xgrad/autodiff/ops/host.hpp>
#include <xgrad/autodiff/ops/shape.hpp>
#include <xgrad/io/array/npy.hpp>

#include <cmath>
#include <limits>
#include <numeric>
#include <random>

namespace {

struct NpyFiles : ArrayFiles {
    void check_reads(const std::string& bytes, const xg::Tensor& expected) const {
        for (const std::string& encoded : {bytes, gzip_compress(bytes)}) {
            const xg::Tensor array = xg::io::read_npy(write_file(encoded));
            CHECK(array.dtype() == expected.dtype());
            CHECK(array.shape() == expected.shape());
            CHECK(xg::to_vector<double>(array) == xg::to_vector<double>(expected));
        }
    }

    template <class T>
    void check_type(char kind, const std::vector<T>& numbers) const {
        const std::string type = kind + std::to_string(sizeof(T));
        const std::string shape = "(" + std::to_string(numbers.size()) + ",)";
        CAPTURE(type);
        check_reads(make_npy('<' + type, shape, to_bytes(numbers)), xg::tensor(numbers));
        check_reads(make_npy('>' + type, shape, to_bytes(numbers, true)), xg::tensor(numbers));
    }

    template <class... T>
    void check_extremes(char kind) const {
        (check_type<T>(kind, {std::numeric_limits<T>::lowest(), 1, 100, std::numeric_limits<T>::max()}), ...);
    }

    void check_rejects(const std::string& bytes, const std::string& fragment) const {
        const std::string message = "bad.npy\": " + fragment;
        CHECK_THROWS_WITH_AS(xg::io::read_npy(write_file(bytes, "bad.npy")), doctest::Contains(message.c_str()),
                             xg::Error);
    }

    std::string write_and_read_bytes(const xg::Tensor& tensor) const {
        xg::io::write_npy(directory / "out.npy", tensor);
        return read_file(directory / "out.npy");
    }
};

}  // namespace

TEST_SUITE("io") {
    TEST_CASE_FIXTURE(NpyFiles, "read_npy reads every element type in both byte orders") {
        check_extremes<std::int8_t, std::int16_t, std::int32_t, std::int64_t>('i');
        check_extremes<std::uint8_t, std::uint16_t, std::uint32_t>('u');
        check_extremes<float, double>('f');
        check_type<std::uint64_t>('u', {0, 1, (1ULL << 63) - 1});
        check_type<long double>('f', {0.1L, -3, 1e300L});
        check_reads(make_npy("|b1", "(3,)", {0, 1, 2}), xg::tensor({false, true, true}));
        check_reads(make_npy(">f2", "(2,)", {0x3E, 0, '\xC0', 0}), xg::tensor({1.5F, -2.0F}));
    }

    TEST_CASE_FIXTURE(NpyFiles, "read_npy accepts NumPy's dtype aliases") {
        check_reads(make_npy("float32", "(1,)", to_bytes<float>({1.5})), xg::tensor({1.5F}));
        check_reads(make_npy(">d", "(1,)", to_bytes<double>({0.1}, true)), xg::tensor({0.1}));
        check_reads(make_npy("|?", "(2,)", {1, 0}), xg::tensor({true, false}));
        check_reads(make_npy("b", "(2,)", {'\xFF', 2}), xg::tensor({-1, 2}));
        check_reads(make_npy("B", "(2,)", {'\xFF', 2}), xg::tensor({255, 2}));
        check_reads(make_npy("=l", "(2,)", to_bytes<xg::Index>({-7, 1})), xg::tensor({-7, 1}));
        check_reads(make_npy_header("{u'descr': u'|u1', u'fortran_order': False, u'shape': (2L,)}") + "ab",
                    xg::tensor({97, 98}));
        check_rejects(make_npy("<D", "(0,)"), "the file contains complex numbers");
        check_rejects(make_npy("<x4", "(0,)"), "unknown element type \"x4\"");
    }

    TEST_CASE_FIXTURE(NpyFiles, "read_npy reads every float16 value exactly") {
        std::vector<std::uint16_t> halves(65'536);
        std::ranges::iota(halves, 0);
        const auto values =
            xg::to_vector<double>(xg::io::read_npy(write_file(make_npy("<f2", "(65536,)", to_bytes(halves)))));
        CHECK(std::ranges::all_of(halves, [&](std::uint16_t bits) {
            const int exponent = (bits >> 10) & 31;
            const int fraction = bits & 1023;
            const double value = values[bits];
            if (std::signbit(value) != (bits >= 0x8000)) return false;
            if (exponent == 31) return fraction == 0 ? std::isinf(value) : std::isnan(value);
            return std::abs(value) == std::ldexp(fraction + (exponent > 0 ? 1024 : 0), std::max(exponent, 1) - 25);
        }));
    }

    TEST_CASE_FIXTURE(NpyFiles, "read_npy reads every version, order and rank") {
        const std::string six{1, 2, 3, 4, 5, 6};
        const xg::Tensor rows = xg::tensor({{1, 2, 3}, {4, 5, 6}});
        for (const char version : {'\1', '\2', '\3'}) {
            check_reads(make_npy_header(make_dictionary("|u1", "(2, 3)"), version) + six, rows);
        }
        check_reads(make_npy_header(R"({"shape":(2L,3L),"fortran_order":False,"descr":"u1"})") + six, rows);
        check_reads(make_npy("|u1", "(2, 3)", six, true), xg::tensor({{1, 3, 5}, {2, 4, 6}}));
        check_reads(make_npy("|u1", "(2, 2, 2)", {0, 1, 2, 3, 4, 5, 6, 7}, true),
                    xg::tensor({{{0, 4}, {2, 6}}, {{1, 5}, {3, 7}}}));
        check_reads(make_npy("<f8", "()", to_bytes<double>({0.1})), xg::tensor(0.1));
        check_reads(make_npy("<f4", "(0, 3)"), xg::reshape(xg::tensor(std::vector<float>{}), {0, 3}));
    }

    TEST_CASE_FIXTURE(NpyFiles, "read_npy reads an array larger than one conversion chunk") {
        std::vector<std::int16_t> numbers(300'001);
        for (std::size_t i = 0; i < numbers.size(); ++i) numbers[i] = static_cast<std::int16_t>(i % 251);
        check_reads(make_npy("<i2", "(300001,)", to_bytes(numbers)), xg::tensor(numbers));
    }

    TEST_CASE_FIXTURE(NpyFiles, "read_npy converts to the requested dtype") {
        const auto reals = write_file(make_npy("<f8", "(2,)", to_bytes<double>({-2.5, 0})));
        for (const xg::DType dtype : {xg::boolean, xg::i64, xg::f32}) {
            const xg::Tensor array = xg::io::read_npy(reals, dtype);
            CHECK(array.dtype() == dtype);
            CHECK(xg::to_vector<double>(array) == xg::to_vector<double>(xg::tensor({-2.5, 0.0}).to(dtype)));
        }
        const std::string huge = make_npy("<u8", "()", to_bytes<std::uint64_t>({1ULL << 63}));
        check_rejects(huge, "the value 9223372036854775808 overflows i64");
        CHECK(xg::io::read_npy(write_file(huge), xg::f64).item() == 0x1p63);
    }

    TEST_CASE_FIXTURE(NpyFiles, "read_npy rejects a file truncated at any byte") {
        const std::string plain = make_npy("<i2", "(2, 2)", "12345678");
        for (const std::string& complete : {plain, gzip_compress(plain)}) {
            for (std::size_t size = 0; size < complete.size(); ++size) {
                CAPTURE(size);
                // zlib detects gzip from two bytes, or four in later versions, so the message varies below that size.
                const bool is_within_gzip_magic = size > 0 && size < 4 && complete != plain;
                check_rejects(complete.substr(0, size), is_within_gzip_magic ? "" : "truncated");
            }
        }
    }

    TEST_CASE_FIXTURE(NpyFiles, "read_npy rejects header sizes that are too large or disagree with the file size") {
        const std::vector<std::pair<std::string, std::string>> invalid_files{
            {make_npy("<f4", "(1000000000, 1000000000)"), "the shape (1000000000, 1000000000) has more than 2^48"},
            {make_npy("<f4", "(0, 4294967296, 4294967296)"),
             "the shape (0, 4294967296, 4294967296) has more than 2^48"},
            {make_npy("<f8", "(1000000, 1000000)"), "truncated: the file is too small for the 8000000000000 bytes"},
            {make_npy("|u1", "(2,)", "123"), "the file has more data than the shape"},
            {make_npy("|u1", "(1, 1, 1, 1, 1, 1, 1, 1, 1)", "1"), "the array has 9 axes"},
            {"\x93NUMPY" + std::string{2, 0} + std::string(4, '\xFF'), "the header size is 4294967295 bytes"},
        };
        for (const auto& [bytes, fragment] : invalid_files) {
            check_rejects(bytes, fragment);
            check_rejects(gzip_compress(bytes), fragment);
        }
    }

    TEST_CASE_FIXTURE(NpyFiles, "read_npy rejects unsupported dtypes and malformed headers") {
        check_rejects(make_npy("<c8", "(0,)"), "the file contains complex numbers");
        check_rejects(make_npy("<U5", "(0,)"), "the file contains strings");
        check_rejects(make_npy("|O", "(0,)"), "the file contains Python objects");
        check_rejects(make_npy("<M8[ns]", "(0,)"), "the file contains dates");
        check_rejects(make_npy_header("{'descr': [('a', '<f4')], }"), "the file contains a structured array");
        check_rejects(make_npy("<i3", "(0,)"), "unknown element type \"i3\"");
        check_rejects(make_npy_header("{}", 4), "unknown npy version 4.0");
        check_rejects("PK\3\4 and so on", "the file is a zip archive, such as .npz");
        check_rejects("x,y\n1,2\n", "not an npy file");
        for (const char* shape :
             {"(-1,)", "(1.5,)", "(99999999999999999999,)", "3", "(1,), 'shape': (1,)", "(1,)} {"}) {
            check_rejects(make_npy("|u1", shape, "1"), "the npy header is corrupt");
        }
        check_rejects(make_npy_header("{'descr': '<f4'}"),
                      "the npy header is corrupt: descr, fortran_order or shape is missing");
    }

    TEST_CASE_FIXTURE(NpyFiles, "read_npy throws or returns the right size when a header byte is corrupted") {
        std::mt19937 random(1);
        for (int trial = 0; trial < 500; ++trial) {
            std::string bytes = make_npy("<f4", "(2, 3)", std::string(24, '\0'));
            bytes[random() % (bytes.size() - 24)] = static_cast<char>(random());
            try {
                CHECK(xg::io::read_npy(write_file(bytes)).numel() == 6);
            } catch (const xg::Error& error) {
                CHECK(std::string_view(error.what()).starts_with("read_npy: "));
            }
        }
    }

    TEST_CASE_FIXTURE(NpyFiles, "write_npy output is byte-identical to numpy.save") {
        CHECK(write_and_read_bytes(xg::tensor(0.1)) == make_padded_npy("<f8", "()", to_bytes<double>({0.1})));
        CHECK(write_and_read_bytes(xg::tensor({true, false})) == make_padded_npy("|b1", "(2,)", {1, 0}));
        CHECK(write_and_read_bytes(xg::tensor(std::vector<float>{})) == make_padded_npy("<f4", "(0,)", ""));
        CHECK(write_and_read_bytes(xg::transpose(xg::tensor({{1, 2, 3}, {4, 5, 6}}))) ==
              make_padded_npy("<i8", "(3, 2)", to_bytes<xg::Index>({1, 4, 2, 5, 3, 6})));
        CHECK(write_and_read_bytes(xg::broadcast_to(xg::tensor(2.0F), {2})) ==
              make_padded_npy("<f4", "(2,)", to_bytes<float>({2, 2})));
        CHECK_THROWS_WITH(write_and_read_bytes(xg::Tensor()), doctest::Contains("the tensor is undefined"));
    }
}
