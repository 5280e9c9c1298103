// Each subcommand calls the library, and prints results to standard output and diagnostics to standard error.
#pragma once

#include "arguments.hpp"

namespace xg::cli {

/// Thrown when SIGINT stops a subcommand.
struct Interrupted : std::runtime_error {
    using std::runtime_error::runtime_error;
};

/// Runs the subcommand that `arguments` selects. Throws on failure.
void run_subcommand(const Arguments& arguments);

}  // namespace xg::cli
