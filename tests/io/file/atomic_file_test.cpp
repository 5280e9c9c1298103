#include "io/fifo.hpp"
#include "io/file_size_limit.hpp"
#include "support/temporary_directory.hpp"

#include <xgrad/io/file/atomic_file.hpp>

TEST_SUITE("io") {
    using xg::io::AtomicFile;

    TEST_CASE_FIXTURE(TemporaryDirectory, "AtomicFile keeps the old file until it commits") {
        const auto path = write_file("old");
        AtomicFile file(path);
        file.write("new ");
        file.write("bytes");
        CHECK(read_file(path) == "old");
        file.commit();
        CHECK(read_file(path) == "new bytes");
        CHECK(count_files() == 1);
    }

    TEST_CASE_FIXTURE(TemporaryDirectory, "an uncommitted AtomicFile leaves no file") {
        AtomicFile(directory / "file").write("half");
        CHECK(count_files() == 0);
    }

    TEST_CASE_FIXTURE(TemporaryDirectory, "AtomicFile reports a failed write and keeps the old file") {
        const auto path = write_file("old", "weights");
        AtomicFile file(path, "save");
        const auto exceed_size_limit = [&] {
            const FileSizeLimit limit(100);
            file.write(std::string(1000, 'x'));
        };
        CHECK_THROWS_WITH_AS(exceed_size_limit(),
                             ("save: cannot write \"" + path.string() + "\": File too large").c_str(), xg::Error);
        CHECK_THROWS_AS(file.commit(), xg::Error);
        CHECK(read_file(path) == "old");
        CHECK(count_files() == 1);
    }

    TEST_CASE_FIXTURE(TemporaryDirectory, "AtomicFile follows a link and keeps permissions") {
        const auto path = write_file("old");
        const auto only_owner = std::filesystem::perms::owner_read | std::filesystem::perms::owner_write;
        std::filesystem::permissions(path, only_owner);
        std::filesystem::create_symlink(path, directory / "link");
        AtomicFile file(directory / "link");
        file.write("new");
        file.commit();
        CHECK(read_file(path) == "new");
        CHECK(std::filesystem::is_symlink(directory / "link"));
        CHECK(std::filesystem::status(path).permissions() == only_owner);
    }

    TEST_CASE_FIXTURE(TemporaryDirectory, "AtomicFile rewrites its start and then appends again") {
        AtomicFile file(directory / "file");
        file.write("0 rows");
        file.rewrite_start("2");
        file.write(": a b");
        file.commit();
        CHECK(read_file(directory / "file") == "2 rows: a b");
    }

    TEST_CASE_FIXTURE(TemporaryDirectory, "AtomicFile writes to a pipe without replacing it") {
        const Fifo pipe(directory / "pipe");
        AtomicFile file(directory / "pipe");
        file.write("through");
        file.commit();
        CHECK(pipe.drain() == "through");
        CHECK(std::filesystem::is_fifo(directory / "pipe"));
        CHECK(count_files() == 1);
    }

    TEST_CASE_FIXTURE(TemporaryDirectory, "an unused AtomicFile does not send EOF to a pipe's reader") {
        const Fifo pipe(directory / "pipe");
        CHECK(AtomicFile(directory / "pipe").is_stream());
        CHECK_FALSE(pipe.has_reached_eof());
        AtomicFile(directory / "pipe").commit();
        CHECK(pipe.has_reached_eof());
    }

    TEST_CASE_FIXTURE(TemporaryDirectory, "AtomicFile appends through a /dev/fd path") {
        const int descriptor = open(write_file("old ").c_str(), O_WRONLY | O_APPEND);
        std::filesystem::create_symlink("/dev/fd/" + std::to_string(descriptor), directory / "link");
        AtomicFile file(directory / "link");
        file.write("new");
        file.commit();
        CHECK(close(descriptor) == 0);
        CHECK(read_file(directory / "file") == "old new");
    }

    TEST_CASE_FIXTURE(TemporaryDirectory, "AtomicFile rejects a directory and a missing parent directory") {
        CHECK_THROWS_WITH(AtomicFile(directory / "."), doctest::Contains("Is a directory"));
        CHECK_THROWS_WITH(AtomicFile(directory / "absent" / "file"), doctest::Contains("absent/file\": No such file"));
    }
}
