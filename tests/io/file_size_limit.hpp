#pragma once

#include <sys/resource.h>

#include <csignal>

/// Limits file sizes to `bytes` for the object's lifetime, to simulate a full disk.
class FileSizeLimit {
public:
    explicit FileSizeLimit(rlim_t bytes) : previous_handler_(std::signal(SIGXFSZ, SIG_IGN)) {
        getrlimit(RLIMIT_FSIZE, &previous_limit_);
        const rlimit limit{bytes, previous_limit_.rlim_max};
        setrlimit(RLIMIT_FSIZE, &limit);
    }
    ~FileSizeLimit() {
        setrlimit(RLIMIT_FSIZE, &previous_limit_);
        std::signal(SIGXFSZ, previous_handler_);
    }

private:
    void (*previous_handler_)(int);
    rlimit previous_limit_{};
};
