#include "command.hpp"

#include <xgrad/io/text/format.hpp>

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <random>

namespace xg::test {

Cells parse_csv(const std::string& csv) {
    Cells cells;
    std::istringstream lines(csv);
    for (std::string line; std::getline(lines, line);) {
        std::istringstream row(line + ',');
        cells.emplace_back();
        for (std::string cell; std::getline(row, cell, ',');) cells.back().push_back(cell);
    }
    return cells;
}

std::string format_csv(const Cells& cells, const std::string& delimiter, const std::string& line_end) {
    std::string csv;
    for (const auto& row : cells) csv += format_text("{}{}", join_values(row, delimiter), line_end);
    return csv;
}

Cells make_parcels(int row_count) {
    std::mt19937 engine(1);
    const auto uniform = [&] { return static_cast<double>(engine() % 10'000) / 10'000; };
    const auto format_value = [](double number) { return format_text("{:.2f}", number); };
    Cells cells{{"order", "width", "height", "weight", "size", "odd"}};
    for (int row = 1; row <= row_count; ++row) {
        const bool is_outlier = row % 50 == 0;
        const double width = 10 + 20 * uniform();
        const double height = 2 * width + uniform() + (is_outlier ? 80 : 0);
        cells.push_back({format_text("P{}", row), format_value(width), format_value(height),
                         format_value(100 * width + 50 * uniform()), width < 20 ? "small" : "large",
                         is_outlier ? "1" : "0"});
    }
    return cells;
}

double CommandResult::get_metric(const std::string& name) const {
    const std::size_t offset = ('\n' + out).find('\n' + name + ' ');
    REQUIRE_MESSAGE(offset != std::string::npos, name, " is not in ", out, err);
    return std::stod(out.substr(offset + name.size()));
}

Command::Command() {
    write_file(format_csv(make_parcels()), "parcels.csv");
    static const std::string model = [&] {
        run_checked("xgrad train parcels.csv -o parcels.model --task anomaly --id order --label odd --latent 2");
        return read("parcels.model");
    }();
    write_file(model, "parcels.model");
}

pid_t Command::start(const std::string& command_line) const {
    std::string script =
        format_text("cd '{0}'; PATH='{1}':$PATH; exec </dev/null >'{2}/out' 2>'{2}/err'; {3}", directory.string(),
                    XGRAD_COMMAND_DIRECTORY, capture_directory_.directory.string(), command_line);
    std::string program = "sh", flag = "-c";
    const std::array<char*, 4> arguments{program.data(), flag.data(), script.data(), nullptr};
    pid_t process = 0;
    REQUIRE(posix_spawnp(&process, "sh", nullptr, nullptr, arguments.data(), environ) == 0);
    return process;
}

CommandResult Command::wait_for_exit(pid_t process) const {
    int status = 0;
    REQUIRE(waitpid(process, &status, 0) == process);
    return {WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status),
            read_file(capture_directory_.directory / "out"), read_file(capture_directory_.directory / "err")};
}

std::string Command::run_checked(const std::string& command_line) const {
    const CommandResult result = run(command_line);
    REQUIRE_MESSAGE(result.status == 0, command_line, "\n", result.err);
    return result.out;
}

void Command::check_fails(const std::string& command_line, const std::vector<std::string>& fragments,
                          int status) const {
    const auto read_all_files = [&] {
        std::map<std::string, std::string> contents;
        for (const auto& file : std::filesystem::directory_iterator(directory)) contents[file.path()] = read_file(file);
        return contents;
    };
    const auto before = read_all_files();
    const CommandResult result = run(command_line);
    INFO(command_line, "\n", result.err);
    CHECK(result.status == status);
    CHECK(result.out.empty());
    CHECK(result.err.starts_with("xgrad: "));
    CHECK(std::ranges::count(result.err, '\n') == 1);
    for (const std::string& fragment : fragments) CHECK_MESSAGE(result.err.contains(fragment), fragment);
    CHECK((read_all_files() == before));
}

}  // namespace xg::test
