// Validation of a subcommand's output paths, before it does any work.
#pragma once

#include <xgrad/train/file_format.hpp>

#include <filesystem>
#include <string_view>
#include <vector>

namespace xg::cli {

/// A path, with its name in error messages. An empty path is skipped, and "-" is standard input or output.
struct NamedFile {
    std::string_view role;
    std::filesystem::path path;
};

/// Whether `path` is a pipe or a device, such as /dev/null.
bool is_stream(const std::filesystem::path& path);

/// Throws if an output is not writable, or is the same file as an input or another output, under any path.
void check_outputs(const std::vector<NamedFile>& inputs, const std::vector<NamedFile>& outputs);

/// Throws if `path` is a non-empty regular file that is not a supported version of `format`.
void check_replaceable(const std::filesystem::path& path, const detail::FileFormat& format);

}  // namespace xg::cli
