#pragma once

#include <doctest/doctest.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <string>

/// A named pipe with an open reader, so that small writes do not block.
class Fifo {
public:
    explicit Fifo(const std::filesystem::path& path) {
        REQUIRE(mkfifo(path.c_str(), 0600) == 0);
        reader_ = open(path.c_str(), O_RDONLY | O_NONBLOCK);
    }
    Fifo(const Fifo&) = delete;
    Fifo& operator=(const Fifo&) = delete;
    ~Fifo() { close(reader_); }

    std::string drain() const {
        std::string bytes(4096, ' ');
        const ssize_t found = read(reader_, bytes.data(), bytes.size());
        REQUIRE(found >= 0);
        return bytes.substr(0, static_cast<std::size_t>(found));
    }

    /// Whether a writer has opened and closed the pipe.
    bool has_reached_eof() const {
        pollfd state{.fd = reader_, .events = POLLIN, .revents = 0};
        return poll(&state, 1, 0) == 1 && (state.revents & POLLHUP) != 0;
    }

private:
    int reader_ = -1;
};
