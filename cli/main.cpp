// The entry point of the xgrad command: signal handling, error messages and exit statuses.
#include "launch.hpp"
#include "subcommands.hpp"

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <cstring>

namespace {

enum ExitStatus : std::uint8_t { exit_failure = 1, exit_usage = 2, exit_interrupted = 130 };

/// Converts the C++ literal of an option hint to a flag's argument: `Scaling::shared` to shared, `{"NA"}` to NA.
std::string format_flag_argument(std::string_view literal) {
    if (literal == "'\\t'") return "tab";
    if (literal == "' '") return "space";
    if (literal.starts_with('{')) literal = literal.substr(1, literal.size() - 2);
    if (literal.starts_with('"') || literal.starts_with('\''))
        return std::string(literal.substr(1, literal.size() - 2));
    return std::string(literal.substr(literal.rfind(':') + 1));
}

/// Formats an options field as its flag: `skip_lines = 2` as --skip-lines 2, and `header = false` as --no-header.
std::string format_flag(const xg::OptionHint& hint) {
    std::string name = hint.name == "scaling" ? "scale" : hint.name.substr(hint.name.rfind('.') + 1);
    std::ranges::replace(name, '_', '-');
    if (hint.value == "false") return "--no-" + name;
    if (hint.value.empty() || hint.value == "true") return "--" + name;
    return "--" + name + ' ' + format_flag_argument(hint.value);
}

/// Prints `message` as one line, even if it quotes control characters, and returns `status`. Aborts an MPI job.
int report_error(const xg::train::Ranks& ranks, ExitStatus status, std::string message) {
    std::ranges::replace_if(message, [](unsigned char character) { return character < ' '; }, ' ');
    if (ranks.size() > 1) ranks.abort(message, status);
    std::fprintf(stderr, "xgrad: %s\n", message.c_str());
    return status;
}

}  // namespace

int main(int argc, char** argv) {
    std::signal(SIGPIPE, SIG_DFL);  // exit silently on a closed pipe, even if the parent ignores SIGPIPE
    std::signal(SIGINT, [](int) { std::_Exit(exit_interrupted); });
    xg::train::Ranks ranks;
    try {
        ranks = xg::cli::initialize_ranks();
        if (const auto arguments = xg::cli::parse_arguments(argc, argv, ranks)) xg::cli::run_subcommand(*arguments);
        if (std::fflush(stdout) == 0 && !std::ferror(stdout)) return 0;
        return report_error(ranks, exit_failure, std::string("cannot write standard output: ") + std::strerror(errno));
    } catch (const xg::cli::UsageError& error) {
        return report_error(ranks, exit_usage, error.format_message(format_flag));
    } catch (const xg::Error& error) {
        return report_error(ranks, exit_failure, error.format_message(format_flag));
    } catch (const xg::cli::Interrupted& error) {
        return report_error(ranks, exit_interrupted, error.what());
    } catch (const std::bad_alloc&) {
        return report_error(ranks, exit_failure, "out of memory");
    } catch (const std::exception& error) {
        return report_error(ranks, exit_failure, error.what());
    }
}
