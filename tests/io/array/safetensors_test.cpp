// The test files are built byte by byte from the format's specification.
#include "io/file_size_limit.hpp"
#include "support/checks.hpp"
#include "support/temporary_directory.hpp"

#include <xgrad/autodiff/compile/compile.hpp>
#include <xgrad/autodiff/ops/elementwise.hpp>
#include <xgrad/autodiff/ops/shape.hpp>
#include <xgrad/autodiff/ops/sources.hpp>
#include <xgrad/io/array/safetensors.hpp>

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

namespace {

template <class T>
std::string to_raw_bytes(const std::vector<T>& numbers) {
    return {reinterpret_cast<const char*>(numbers.data()), numbers.size() * sizeof(T)};
}

std::string make_safetensors(const std::string& header, const std::string& data = "") {
    return to_raw_bytes<std::uint64_t>({header.size()}) + header + data;
}

std::string make_header_entry(const char* name, const char* dtype, const std::string& shape,
                              const std::string& offsets) {
    return xg::test::text('"', name, R"(":{"data_offsets":[)", offsets, R"(],"dtype":")", dtype, R"(","shape":[)",
                          shape, "]}");
}

struct SafetensorsFiles : TemporaryDirectory {
    /// Writes and loads a file with one vector.
    template <class T>
    xg::Tensor load_vector(const char* dtype, const std::vector<T>& numbers) const {
        const std::string data = to_raw_bytes(numbers);
        const auto entry =
            make_header_entry("w", dtype, std::to_string(numbers.size()), xg::test::text("0,", data.size()));
        return xg::io::load(write_file(make_safetensors('{' + entry + '}', data))).at("w");
    }

    /// Checks that `load` and `load_metadata` both reject `bytes` with an error that contains `reason`.
    xg::test::CheckResult is_rejected(const std::string& bytes, const std::string& reason) const {
        const auto file = write_file(bytes, "bad.safetensors");
        const auto result = xg::test::throws_error([&] { xg::io::load(file); }, "load", {"bad.safetensors", reason});
        return result ? xg::test::throws_error([&] { xg::io::load_metadata(file); }, "load_metadata", {reason})
                      : result;
    }
    xg::test::CheckResult are_entries_rejected(const std::string& entries, std::size_t size,
                                               const std::string& reason) const {
        return is_rejected(make_safetensors('{' + entries + '}', std::string(size, 'x')), reason);
    }

    std::filesystem::path path = directory / "model.safetensors";
};

}  // namespace

TEST_SUITE("io") {
    using xg::test::has_values;
    using xg::test::is_bitwise_equal;
    using xg::test::throws_error;

    TEST_CASE_FIXTURE(SafetensorsFiles, "save writes the format's bytes, with every tensor aligned") {
        xg::io::save(path, {{"a", xg::tensor({true, false})}, {"b", xg::tensor({{1.5F, -2.0F}})}, {"c", xg::tensor(7)}},
                     {{"k", "v"}});
        // The checksum is from Python's zlib.crc32, applied as docs/files.md specifies.
        std::string header = R"({"__metadata__":{"k":"v","xgrad_checksum":"crc32:ce23dd6a"},)" +
                             make_header_entry("a", "BOOL", "2", "16,18") + ',' +
                             make_header_entry("b", "F32", "1,2", "8,16") + ',' +
                             make_header_entry("c", "I64", "", "0,8") + '}';
        while (header.size() % 8 != 0) header += ' ';
        CHECK(read_file(path) ==
              make_safetensors(header, to_raw_bytes<xg::Index>({7}) + to_raw_bytes<float>({1.5, -2}) + '\1' + '\0'));
    }

    TEST_CASE_FIXTURE(SafetensorsFiles, "save and load round-trip every dtype, shape and name bitwise") {
        const xg::Tensor special_values = xg::tensor({-0.0, 5e-324, 1e-45, 0.1, xg::test::inf, xg::test::nan});
        const xg::State state{{"f64", special_values},
                              {"f32", special_values.to(xg::f32)},
                              {"i64", xg::tensor({INT64_MIN, INT64_MAX})},
                              {"", xg::tensor(true)},
                              {"empty", xg::zeros({3, 0})},
                              {"\"naïve\"\n\\", xg::ones({1, 1, 1, 1, 1, 1, 1, 2})}};
        const xg::io::Metadata metadata{{"epoch", "3"}, {"note", std::string("π\0\"", 4)}};
        xg::io::save(path, state, metadata);
        const xg::State restored = xg::io::load(path);
        CHECK(restored.size() == state.size());
        for (const auto& [name, values] : state) CHECK(is_bitwise_equal(restored.at(name), values));
        CHECK(xg::io::load_metadata(path) == metadata);

        xg::io::save(path, {});
        CHECK(xg::io::load(path).empty());
        CHECK(xg::io::load_metadata(path).empty());
    }

    TEST_CASE_FIXTURE(SafetensorsFiles, "load rejects a change to any tensor byte, name, shape or metadata value") {
        xg::io::save(path, {{"empty", xg::zeros({0})}, {"mask", xg::tensor({true})}, {"w", xg::ones({2, 3})}},
                     {{"epoch", "3"}});
        const std::string original = read_file(path);
        const auto is_corrupt = [&](std::size_t offset, const std::string& replacement) {
            const auto file = write_file(std::string(original).replace(offset, replacement.size(), replacement));
            return throws_error([&] { xg::io::load(file); }, "load", {"corrupt", "xgrad_checksum"});
        };
        for (std::size_t offset = original.size() - 25; offset < original.size(); ++offset)
            CHECK(is_corrupt(offset, "\2"));
        CHECK(is_corrupt(original.find("mask"), "task"));
        CHECK(is_corrupt(original.find("[2,3]"), "[3,2]"));
        CHECK(is_corrupt(original.find("F32"), "I32"));
        CHECK(is_corrupt(original.find("\"3\""), "\"4\""));
    }

    TEST_CASE_FIXTURE(SafetensorsFiles, "save replaces a checksum in the caller's metadata") {
        const xg::Tensor large = xg::arange(100'000);
        xg::io::save(path, {{"w", large}}, {{"xgrad_checksum", "stale"}});
        CHECK(is_bitwise_equal(xg::io::load(path).at("w"), large));
        CHECK(xg::io::load_metadata(path).empty());
    }

    TEST_CASE_FIXTURE(SafetensorsFiles, "save writes the values of views and traced tensors") {
        const xg::Tensor x = xg::tensor({{1, 2, 3}, {4, 5, 6}});
        xg::compile([&] {
            xg::io::save(path, {{"transposed", xg::transpose(x)},
                                {"row", xg::select(x, 0, 1)},
                                {"broadcast", xg::broadcast_to(xg::tensor({7, 8}), {2, 2})},
                                {"pending", x * 2}});
        })();
        const xg::State restored = xg::io::load(path);
        CHECK(is_bitwise_equal(restored.at("transposed"), xg::tensor({{1, 4}, {2, 5}, {3, 6}})));
        CHECK(is_bitwise_equal(restored.at("row"), xg::tensor({4, 5, 6})));
        CHECK(is_bitwise_equal(restored.at("broadcast"), xg::tensor({{7, 8}, {7, 8}})));
        CHECK(has_values(restored.at("pending"), {2, 4, 6, 8, 10, 12}));
    }

    TEST_CASE_FIXTURE(SafetensorsFiles, "load widens 16-bit floats and integers exactly") {
        using xg::tensor;
        using xg::test::inf;
        using xg::test::nan;
        CHECK(is_bitwise_equal(
            load_vector<std::uint16_t>("F16", {0x3C00, 0xC100, 0x7BFF, 0x0400, 0x03FF, 1, 0x8000, 0xFC00, 0x7E00}),
            tensor({1.0, -2.5, 65504.0, 0x1p-14, 1023 * 0x1p-24, 0x1p-24, -0.0, -inf, nan}, xg::f32)));
        CHECK(is_bitwise_equal(load_vector<std::uint16_t>("BF16", {0x3F80, 0xC049, 1, 0x7F80, 0x7FC0}),
                               tensor({1.0, -3.140625, 0x1p-133, inf, nan}, xg::f32)));
        CHECK(is_bitwise_equal(load_vector<std::int8_t>("I8", {-128, 127}), tensor({-128, 127})));
        CHECK(is_bitwise_equal(load_vector<std::int16_t>("I16", {-32768, 1}), tensor({-32768, 1})));
        CHECK(is_bitwise_equal(load_vector<std::int32_t>("I32", {INT32_MIN, 1}), tensor({INT32_MIN, 1})));
        CHECK(is_bitwise_equal(load_vector<std::uint8_t>("U8", {255, 1}), tensor({255, 1})));
        CHECK(is_bitwise_equal(load_vector<std::uint16_t>("U16", {65535, 1}), tensor({65535, 1})));
        CHECK(is_bitwise_equal(load_vector<std::uint32_t>("U32", {UINT32_MAX, 1}), tensor({UINT32_MAX, 1})));
        CHECK(is_bitwise_equal(load_vector<std::uint64_t>("U64", {INT64_MAX, 1}), tensor({INT64_MAX, 1})));
        CHECK(is_bitwise_equal(load_vector<std::uint8_t>("BOOL", {0, 1, 2}), tensor({false, true, true})));
        CHECK(throws_error([&] { load_vector<std::uint64_t>("U64", {UINT64_MAX}); }, "load",
                           {"\"w\"", "18446744073709551615"}));
    }

    TEST_CASE_FIXTURE(SafetensorsFiles, "load decodes 8-bit floats as PyTorch does") {
        using xg::test::inf;
        using xg::test::nan;
        const std::vector<std::uint8_t> bytes{0, 1, 7, 8, 0x38, 0x7B, 0x7C, 0x7E, 0x7F, 0xC4};
        CHECK(has_values(load_vector("F8_E4M3", bytes),
                         {0, 0.001953125, 0.013671875, 0.015625, 1, 352, 384, 448, nan, -3}));
        CHECK(has_values(load_vector("F8_E5M2", bytes),
                         {0, 0x1p-16, 7 * 0x1p-16, 0x1p-13, 0.5, 57344, inf, nan, nan, -4}));
        CHECK(is_bitwise_equal(load_vector<std::uint8_t>("F8_E8M0", {0, 1, 0x7F, 0xC4, 0xFF}),
                               xg::tensor({0x1p-127, 0x1p-126, 1.0, 0x1p69, nan}, xg::f32)));
    }

    TEST_CASE_FIXTURE(SafetensorsFiles,
                      "load accepts whitespace and unknown fields as the reference implementation does") {
        const std::string header =
            "\n "
            R"({"w": {"dtype": "U8", "shape": [], "data_offsets": [0, 1], "more": [[1]]}})"
            "\n\t";
        CHECK(is_bitwise_equal(xg::io::load(write_file(make_safetensors(header, "a"))).at("w"), xg::tensor(97)));
        CHECK(is_rejected(make_safetensors(""), "not a safetensors file"));
        CHECK(is_rejected(make_safetensors("\uFEFF{}"), "not a safetensors file"));
        CHECK(are_entries_rejected(
            make_header_entry("a", "U8", "2", "0,2") + ',' + make_header_entry("b", "U8", "0", "1,1"), 2, "overlaps"));
    }

    TEST_CASE_FIXTURE(SafetensorsFiles, "load follows data_offsets, and accepts a header size equal to gzip's magic") {
        std::string header = R"({"__metadata__":null,)" + make_header_entry("a", "F32", "1", "5,9") + ',' +
                             make_header_entry("b", "U8", "5", "0,5") + ',' +
                             make_header_entry("c", "F64", "0", "0,0") + '}';
        header.resize(0x8B1F, ' ');
        const xg::State state =
            xg::io::load(write_file(make_safetensors(header, "\1\2\3\4\5" + to_raw_bytes<float>({9}))));
        CHECK(has_values(state.at("a"), {9}));
        CHECK(has_values(state.at("b"), {1, 2, 3, 4, 5}));
        CHECK(state.at("c").shape() == xg::Shape{0});
    }

    TEST_CASE_FIXTURE(SafetensorsFiles, "load rejects a truncated file and trailing bytes") {
        xg::io::save(path, {{"w", xg::ones({2})}});
        const std::string complete = read_file(path);
        for (std::size_t size = 0; size < complete.size(); ++size)
            CHECK(is_rejected(complete.substr(0, size), "truncated"));
        CHECK(is_rejected(complete + "xy", "2 bytes after"));
    }

    TEST_CASE_FIXTURE(SafetensorsFiles, "load validates header sizes before allocating") {
        CHECK(is_rejected(to_raw_bytes<std::uint64_t>({UINT64_MAX}), "the limit is 100000000"));
        CHECK(is_rejected(to_raw_bytes<std::uint64_t>({100'000'001}), "the limit is 100000000"));
        CHECK(is_rejected(to_raw_bytes<std::uint64_t>({100'000'000}), "truncated"));
        CHECK(are_entries_rejected(make_header_entry("w", "F32", "1000000000000000000", "0,4000000000000000000"), 4,
                                   "2^48"));
        CHECK(are_entries_rejected(make_header_entry("w", "F32", "4294967296,4294967296", "0,0"), 0, "2^48"));
        CHECK(
            are_entries_rejected(make_header_entry("w", "U8", "100000000000000", "0,100000000000000"), 4, "truncated"));
    }

    TEST_CASE_FIXTURE(SafetensorsFiles, "load rejects malformed safetensors files") {
        const std::string first = make_header_entry("a", "F32", "1", "0,4") + ',';
        CHECK(are_entries_rejected(first + make_header_entry("a", "F32", "1", "0,4"), 4, "\"a\" twice"));
        CHECK(are_entries_rejected(first + make_header_entry("b", "F32", "1", "2,6"), 6, "\"b\" overlaps"));
        CHECK(are_entries_rejected(first + make_header_entry("b", "F32", "1", "8,12"), 12, "gap before tensor \"b\""));
        CHECK(are_entries_rejected(make_header_entry("w", "F32", "2", "0,4"), 4,
                                   "has 4 bytes, but F32 of shape (2) takes 8"));
        CHECK(are_entries_rejected(make_header_entry("w", "C64", "1", "0,8"), 8, "unsupported dtype \"C64\""));
        CHECK(are_entries_rejected(make_header_entry("w", "U8", "1,1,1,1,1,1,1,1,1", "0,1"), 1, "9 axes"));
        for (const char* shape : {"-1", "1.0", "\"1\"", "[1]", "18446744073709551615"}) {
            CHECK(are_entries_rejected(make_header_entry("w", "U8", shape, "0,1"), 1, "tensor \"w\": shape must"));
        }
        for (const char* offsets : {"", "0", "0,1,1", "1,0", "-1,0"}) {
            CHECK(are_entries_rejected(make_header_entry("w", "U8", "1", offsets), 1, "data_offsets must"));
        }
        CHECK(are_entries_rejected(R"("w":3)", 0, "dtype is missing"));
        CHECK(are_entries_rejected(R"("w":{"dtype":"U8"})", 0, "shape must"));
        CHECK(are_entries_rejected(R"("__metadata__":{"epoch":3})", 0, "metadata"));
        CHECK(are_entries_rejected(R"("__metadata__":["a"])", 0, "metadata"));
        CHECK(are_entries_rejected("\"\xFF\":0", 0, "not JSON"));
        CHECK(are_entries_rejected("\"w\":" + std::string(100'000, '['), 0, "nests"));
        CHECK(is_rejected(make_safetensors("[]"), "not a safetensors file"));
        CHECK(is_rejected(std::string("PK\3\4\0\0\b\b", 8), "PyTorch's .pt"));
        CHECK(is_rejected(make_safetensors("{} x"), "not JSON"));
        CHECK(is_rejected(make_safetensors(std::string("{}\0x", 4)), "NUL byte"));
        CHECK(throws_error([&] { xg::io::load(directory / "absent"); }, "load", {"absent", "No such file"}));
        CHECK(throws_error([&] { xg::io::load(directory); }, "load", {"not a regular file"}));
    }

    TEST_CASE_FIXTURE(SafetensorsFiles, "a failed save leaves the old file and no temporary file") {
        xg::io::save(path, {{"w", xg::tensor(1)}});
        const std::string old = read_file(path);
        const xg::Tensor large = xg::ones({1000});
        const auto exceed_size_limit = [&] {
            const FileSizeLimit limit(1000);
            xg::io::save(path, {{"w", large}});
        };
        CHECK(throws_error(exceed_size_limit, "save", {"model.safetensors", "too large"}));
        CHECK(throws_error([&] { xg::io::save(path, {{"w", xg::Tensor()}}); }, "save", {"\"w\" is undefined"}));
        CHECK(throws_error([&] { xg::io::save(path, {{"__metadata__", large}}); }, "save", {"reserves"}));
        CHECK(throws_error([&] { xg::io::save(path, {{"\xFF", large}}); }, "save", {"UTF-8"}));
        CHECK(throws_error([&] { xg::io::save(path, {}, {{"note", "\xC3"}}); }, "save", {"UTF-8"}));
        CHECK(read_file(path) == old);
        CHECK(count_files() == 1);
    }

    TEST_CASE_FIXTURE(SafetensorsFiles, "SIGKILL during save leaves the old file and no temporary file") {
        xg::io::save(path, {{"w", xg::tensor(1)}});
        const xg::State large{{"w", xg::tensor(std::vector<float>(1000))}};
        const pid_t child = fork();
        REQUIRE(child >= 0);
        if (child == 0) {
            const FileSizeLimit limit(1000);
            std::signal(SIGXFSZ, [](int) { std::raise(SIGKILL); });
            [&]() noexcept { xg::io::save(path, large); }();
            _exit(0);
        }
        int status = 0;
        REQUIRE(waitpid(child, &status, 0) == child);
        CHECK(WTERMSIG(status) == SIGKILL);
        CHECK(is_bitwise_equal(xg::io::load(path).at("w"), xg::tensor(1)));
        const int anonymous_file = open(directory.c_str(), O_WRONLY | O_TMPFILE, 0600);
        if (anonymous_file < 0) return;
        close(anonymous_file);
        CHECK(count_files() == 1);
    }
}
