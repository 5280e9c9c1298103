// The fixtures in tests/stored/, which has a directory for each version of each format.
#pragma once

#include <xgrad/train/file_format.hpp>

#include "support/checks.hpp"
#include "support/data_directory.hpp"
#include "support/temporary_directory.hpp"

#include <array>
#include <cmath>

namespace xg::test {

class StoredFiles : public TemporaryDirectory {
public:
    /// Instruction sets round differently.
    static constexpr double tolerance = 1e-4;

    static std::filesystem::path get_version_directory(const detail::FileFormat& format, int version) {
        const std::filesystem::path tests = get_data_directory();
        return tests / "stored" / text(format.key, '_', version);
    }

    /// The directories of all versions up to the current one. The test fails if one is missing.
    static std::vector<std::filesystem::path> get_version_directories(const detail::FileFormat& format) {
        std::vector<std::filesystem::path> directories;
        for (int version = 1; version <= format.version; ++version) {
            directories.push_back(get_version_directory(format, version));
            REQUIRE_MESSAGE(exists(directories.back()), directories.back(), " is missing: see docs/tables.md");
        }
        return directories;
    }

    /// Creates the current version's directory. Returns nullopt if it exists, since fixtures are never overwritten.
    static std::optional<std::filesystem::path> create_version_directory(const detail::FileFormat& format) {
        const std::filesystem::path path = get_version_directory(format, format.version);
        return create_directories(path) ? std::optional(path) : std::nullopt;
    }

    /// Compares `results` with those recorded in `file`. A later version may have additional entries.
    static void check_recorded_results(const std::filesystem::path& file, const State& results) {
        const State recorded = io::load(file);
        REQUIRE_FALSE(recorded.empty());
        for (const auto& entry : recorded) {
            INFO(file, ": ", entry.first);
            REQUIRE(results.contains(entry.first));
            CHECK(close(results.at(entry.first), entry.second, tolerance));
        }
    }

    /// Writes a file with the next format version, whose other contents are invalid in the current version.
    std::filesystem::path write_newer_file(const detail::FileFormat& format) const {
        io::save(directory / "newer", {{"everything", tensor(nan)}},
                 {{format.key, text(format.version + 1)}, {"recipe", "[[[[no JSON"}, {"batch_size", "auto"}});
        return directory / "newer";
    }
    /// The fragments that the error message for that file must contain.
    std::vector<std::string> get_newer_version_fragments(const detail::FileFormat& format) const {
        return {directory / "newer", text("format version ", format.version + 1, ','),
                text("the newest that this xgrad reads is ", format.version)};
    }

    /// A CSV file with a header and 30 rows: an id, a date, two sine waves and a category with missing values, and a
    /// constant.
    static std::string make_readings_csv() {
        std::string csv = "id,day,level,flow,valve,site\n";
        for (int row = 0; row < 30; ++row) {
            const auto wave = [&](double phase) { return text(std::lround(400 + 90 * std::sin(row * 0.7 + phase))); };
            csv += text('R', row, ",2024-03-", row < 9 ? "0" : "", row + 1, ',', row % 11 == 5 ? "-999" : wave(0), ',',
                        row % 7 == 3 ? "" : wave(1), ',',
                        std::array{"open", "shut", "zäh", "open", ""}.at(static_cast<std::size_t>(row % 5)), ",7\n");
        }
        return csv;
    }
};

}  // namespace xg::test
