// Runs the real xgrad binary from a shell, as a user does.
#pragma once

#include "support/temporary_directory.hpp"

#include <sys/types.h>

#include <string>
#include <vector>

namespace xg::test {

using Cells = std::vector<std::vector<std::string>>;

/// Parses CSV that has no quoted commas.
Cells parse_csv(const std::string& csv);
std::string format_csv(const Cells& cells, const std::string& delimiter = ",", const std::string& line_end = "\n");

/// Returns a header and `row_count` rows of: order (an id), width, height (about twice the width), weight, size (small
/// or large, by the width) and odd, which labels every 50th row, whose height is an outlier.
Cells make_parcels(int row_count = 400);

struct CommandResult {
    /// Returns the number on the line of `out` that starts with `name`.
    double get_metric(const std::string& name) const;

    int status;  ///< the exit status, or 128 + the signal number
    std::string out;
    std::string err;
};

/// A temporary directory with parcels.csv and parcels.model. The model is trained once per process.
class Command : public TemporaryDirectory {
public:
    Command();

    /// Starts a shell command in the directory, with xgrad on PATH.
    pid_t start(const std::string& command_line) const;
    CommandResult wait_for_exit(pid_t process) const;
    CommandResult run(const std::string& command_line) const { return wait_for_exit(start(command_line)); }

    /// Runs a command that must succeed, and returns its standard output.
    std::string run_checked(const std::string& command_line) const;
    /// Checks that the command exits with `status`, prints only a one-line error that contains every fragment, and
    /// changes no file.
    void check_fails(const std::string& command_line, const std::vector<std::string>& fragments, int status = 1) const;

    std::string read(const std::string& name) const { return read_file(directory / name); }

private:
    TemporaryDirectory capture_directory_;
};

}  // namespace xg::test
