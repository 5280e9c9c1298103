#pragma once

namespace xg::train {

/// RAII scope in which the first SIGINT (Ctrl-C) sets a flag instead of terminating the process. A second SIGINT
/// terminates it. Destroying the last guard restores the previous handler.
class InterruptGuard {
public:
    InterruptGuard();
    InterruptGuard(const InterruptGuard&) = delete;
    InterruptGuard& operator=(const InterruptGuard&) = delete;
    ~InterruptGuard();

    /// Whether SIGINT has arrived since the outermost guard was constructed.
    bool interrupted() const;
};

}  // namespace xg::train
