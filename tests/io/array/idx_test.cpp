#include "array_files.hpp"

#include <xgrad/autodiff/ops/host.hpp>
#include <xgrad/io/array/idx.hpp>

namespace {

struct IdxFiles : ArrayFiles {
    void check_reads(const std::string& bytes, const xg::Tensor& expected) const {
        for (const std::string& encoded : {bytes, gzip_compress(bytes)}) {
            const xg::Tensor array = xg::io::read_idx(write_file(encoded));
            CHECK(array.dtype() == expected.dtype());
            CHECK(array.shape() == expected.shape());
            CHECK(xg::to_vector<double>(array) == xg::to_vector<double>(expected));
        }
    }

    void check_rejects(const std::string& bytes, const std::string& fragment) const {
        const std::string message = "bad.idx\": " + fragment;
        CHECK_THROWS_WITH_AS(xg::io::read_idx(write_file(bytes, "bad.idx")), doctest::Contains(message.c_str()),
                             xg::Error);
    }
};

}  // namespace

TEST_SUITE("io") {
    TEST_CASE_FIXTURE(IdxFiles, "read_idx reads every element type, plain or gzipped") {
        check_reads(make_idx(0x08, {2, 3}, {0, 1, 2, 127, 128, 255}), xg::tensor({{0, 1, 2}, {127, 128, 255}}));
        check_reads(make_idx(0x09, {2}, {0x7F, 0x80}), xg::tensor({127, -128}));
        check_reads(make_idx(0x0B, {2}, {1, 2, 0xFF, 0xFE}), xg::tensor({258, -2}));
        check_reads(make_idx(0x0C, {2}, {1, 0, 0, 1, 0xFF, 0xFF, 0xFF, 0xFD}), xg::tensor({16'777'217, -3}));
        check_reads(make_idx(0x0D, {1}, {0xBF, 0xC0, 0, 0}), xg::tensor(std::vector{-1.5F}));
        check_reads(make_idx(0x0E, {}, {0x3F, 0xB9, 0x99, 0x99, 0x99, 0x99, 0x99, 0x9A}), xg::tensor(0.1));
        check_reads(make_idx(0x08, {0}, {}), xg::tensor(std::vector<int>{}));
    }

    TEST_CASE_FIXTURE(IdxFiles, "read_idx reads a file of several megabytes") {
        std::vector<int> bytes(2'500'000);
        for (std::size_t i = 0; i < bytes.size(); ++i) bytes[i] = static_cast<int>(i % 251);
        check_reads(make_idx(0x08, {2'500'000}, bytes), xg::tensor(bytes));
    }

    TEST_CASE_FIXTURE(IdxFiles, "read_idx converts to the requested dtype") {
        const xg::Tensor pixel = xg::io::read_idx(write_file(make_idx(0x08, {1}, {200})), xg::f32);
        CHECK(pixel.dtype() == xg::f32);
        CHECK(pixel.item() == 200);
        const xg::Tensor real = xg::io::read_idx(write_file(make_idx(0x0D, {1}, {0xBF, 0xC0, 0, 0})), xg::f64);
        CHECK(real.dtype() == xg::f64);
        CHECK(real.item() == -1.5);
    }

    TEST_CASE_FIXTURE(IdxFiles, "read_idx rejects a file truncated at any byte") {
        const std::string plain = make_idx(0x0B, {2, 2}, {1, 2, 3, 4, 5, 6, 7, 8});
        for (const std::string& complete : {plain, gzip_compress(plain)}) {
            for (std::size_t size = 0; size < complete.size(); ++size) {
                CAPTURE(size);
                check_rejects(complete.substr(0, size), "truncated");
            }
        }
    }

    TEST_CASE_FIXTURE(IdxFiles, "read_idx rejects a shape that is too large or disagrees with the file size") {
        check_rejects(make_idx(0x08, {1'000'000'000, 1'000'000'000}, {1}),
                      "the shape (1000000000, 1000000000) has more than 2^48");
        check_rejects(make_idx(0x08, {0, ~0U, ~0U, ~0U}, {}),
                      "the shape (0, 4294967295, 4294967295, 4294967295) has more than 2^48");
        const std::string terabytes = make_idx(0x0E, {1'000'000, 1'000'000}, {1});
        check_rejects(terabytes, "truncated: the file is too small for the 8000000000000 bytes");
        check_rejects(gzip_compress(terabytes), "truncated: the file is too small");
        check_rejects(make_idx(0x08, {2}, {1, 2, 3}), "the file has more data than the shape");
        check_rejects(make_idx(0x08, std::vector<std::uint32_t>(9, 1), {1}), "the array has 9 axes");
    }

    TEST_CASE_FIXTURE(IdxFiles, "read_idx reports a wrong format, a bad checksum and an unreadable path") {
        check_rejects("x,y\n1,2\n", "not an IDX file");
        check_rejects(make_idx(0x0A, {1}, {1}), "not an IDX file: unknown element type 10");
        std::string wrong_checksum = gzip_compress(make_idx(0x08, {1}, {1}));
        wrong_checksum[wrong_checksum.size() - 8] ^= 1;
        check_rejects(wrong_checksum, "the gzip stream is corrupt");
        CHECK_THROWS_WITH(xg::io::read_idx(directory / "absent"), doctest::Contains("absent\": No such file"));
        CHECK_THROWS_WITH(xg::io::read_idx(directory), doctest::Contains("Is a directory"));
    }
}
