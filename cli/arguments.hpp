// The parsed command line.
#pragma once

#include <xgrad/autodiff/support/error.hpp>
#include <xgrad/tabular/model/apply.hpp>

namespace xg::cli {

enum class Subcommand : std::uint8_t { train, score, encode, decode, reconstruct, info, convert };

/// An invalid command line, detected without reading any file. The exit status is 2.
struct UsageError : Error {
    explicit UsageError(std::string message) : Error(std::move(message)) {}
    explicit UsageError(const Error& error) : Error(error) {}
};

struct Arguments {
    Subcommand subcommand = Subcommand::info;
    std::filesystem::path data;
    /// The output of `train`, and an input of the other subcommands.
    std::filesystem::path model;
    io::TableOptions file;
    std::optional<int> thread_count;
    bool json = false;
    bool quiet = false;

    // For train and convert.
    train::LoadTableOptions table;
    std::optional<Index> memory_mib;
    train::Recipe recipe;
    std::optional<train::Task> task;
    train::TrainOptions training;
    std::filesystem::path test;
    std::filesystem::path report;

    // For score, encode, decode and reconstruct.
    train::ApplyOptions apply;
    train::ScoreOptions score;
    bool only_missing = false;
};

/// Returns nullopt after printing the help or the version. Throws UsageError.
std::optional<Arguments> parse_arguments(int argc, const char* const* argv, const train::Ranks& ranks);

}  // namespace xg::cli
