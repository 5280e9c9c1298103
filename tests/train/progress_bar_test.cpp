#include "support/temporary_directory.hpp"

#include <xgrad/train/progress_bar.hpp>

#include <fcntl.h>
#include <unistd.h>

namespace {

/// Advances a bar with a total of 1000 by `step_count`, and writes it to `path`.
void show_progress(const std::filesystem::path& path, int step_count) {
    std::FILE* const stream = fdopen(open(path.c_str(), O_WRONLY | O_NOCTTY), "w");
    REQUIRE(stream != nullptr);
    {
        xg::train::ProgressBar bar("epoch 1", 1000, stream);
        for (int step = 0; step < step_count; ++step) bar.advance();
        bar.set_status("loss {0.5}");
    }
    std::fclose(stream);
}

}  // namespace

TEST_SUITE("train") {
    TEST_CASE_FIXTURE(TemporaryDirectory, "ProgressBar writes one plain line to a file") {
        show_progress(write_file("", "log"), 1200);
        const std::string log = read_file(directory / "log");
        CAPTURE(log);
        CHECK(log.starts_with("epoch 1  1000/1000  "));
        CHECK(log.ends_with(" s  loss {0.5}\n"));
        CHECK(log.find_first_of("\r\n\x1b") == log.size() - 1);
    }

    TEST_CASE("ProgressBar redraws one line on a terminal") {
        const int terminal = posix_openpt(O_RDWR | O_NOCTTY);
        REQUIRE((terminal >= 0 && grantpt(terminal) == 0 && unlockpt(terminal) == 0));
        show_progress(ptsname(terminal), 250);
        std::string screen;
        for (char byte = 0; byte != '\n' && read(terminal, &byte, 1) == 1;) screen += byte;
        close(terminal);
        CAPTURE(screen);
        CHECK(screen.contains("\r\x1b[Kepoch 1  ░░░░░░░░░░░░░░░░░░░░░░░░     0/1000"));
        CHECK(screen.contains("\r\x1b[Kepoch 1  ██████░░░░░░░░░░░░░░░░░░   250/1000"));
    }

    TEST_CASE("ProgressBar rejects a negative total") { CHECK_THROWS_AS(xg::train::ProgressBar("", -1), xg::Error); }
}
