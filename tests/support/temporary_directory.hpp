#pragma once

#include <xgrad/autodiff/support/error.hpp>

#include <doctest/doctest.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>

/// A fixture: an empty directory that is removed after the test.
class TemporaryDirectory {
public:
    TemporaryDirectory() {
        std::string path_template = std::filesystem::temp_directory_path() / "xgrad-test-XXXXXX";
        REQUIRE(mkdtemp(path_template.data()) != nullptr);
        directory = path_template;
    }
    TemporaryDirectory(const TemporaryDirectory&) = delete;
    TemporaryDirectory& operator=(const TemporaryDirectory&) = delete;
    ~TemporaryDirectory() {
        std::error_code ignored;
        std::filesystem::remove_all(directory, ignored);
    }

    std::filesystem::path write_file(std::string_view bytes, std::string_view name = "file") const {
        std::ofstream(directory / name, std::ios::binary) << bytes;
        return directory / name;
    }

    static std::string read_file(const std::filesystem::path& file) {
        std::ostringstream bytes;
        bytes << std::ifstream(file, std::ios::binary).rdbuf();
        return bytes.str();
    }

    std::ptrdiff_t count_files() const { return std::distance(std::filesystem::directory_iterator(directory), {}); }

    std::filesystem::path directory;
};
