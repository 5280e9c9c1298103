// Benchmark cases for the subcommands of `xgrad`. pytorch_io_cases.py defines their PyTorch equivalents.
#include "files.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <format>
#include <stdexcept>

namespace wide {
namespace {

/// Runs `xgrad` with `arguments` and discards its standard output. Throws if it fails.
void run_command(std::vector<std::string> arguments) {
    arguments.insert(arguments.begin(), XGRAD_COMMAND);
    arguments.emplace_back("--quiet");
    std::vector<char*> argv(arguments.size() + 1);
    std::ranges::transform(arguments, argv.begin(), [](std::string& argument) { return argument.data(); });
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    pid_t child = 0;
    int status = posix_spawn(&child, argv[0], &actions, nullptr, argv.data(), environ);
    posix_spawn_file_actions_destroy(&actions);
    if (status == 0) waitpid(child, &status, 0);
    if (status != 0)
        throw std::runtime_error(std::format("{} {} failed with status {}", arguments[0], arguments[1], status));
}

}  // namespace

/// There is no "tiny" size: it would mostly time process startup, which the in-process PyTorch cases do not have.
void time_command(const Session& session) {
    const std::string data_path = session.get_scratch_path("data.csv");
    const std::string model_path = session.get_scratch_path("model.safetensors");
    const std::string latent_path = session.get_scratch_path("codes.csv");
    const std::string output_path = session.get_scratch_path("output.csv");
    const std::vector<std::vector<std::string>> commands{
        {"train", data_path, "-o", model_path, "--hidden", "64", "--latent", "8", "--epochs", "4", "--batch-size",
         "128"},
        {"encode", model_path, data_path, "-o", latent_path},
        {"decode", model_path, latent_path, "-o", output_path},
        {"reconstruct", model_path, data_path, "-o", output_path},
        {"score", model_path, data_path, "-o", output_path},
        {"info", model_path},
    };
    const auto make_label = [](const auto& arguments) { return CaseLabel{"command", arguments[0], "large"}; };
    if (std::ranges::none_of(commands,
                             [&](const auto& arguments) { return session.is_selected(make_label(arguments)); }))
        return;
    write_csv(data_path, make_table(make_label(commands[0])));
    for (const auto& arguments : commands) {
        const auto run = [&] {
            run_command(arguments);
            return Tensors();
        };
        run();  // later commands read this command's output, even if this case is not selected
        session.time_eager_call(make_label(arguments), {}, run);
    }
}

}  // namespace wide
