#include "outputs.hpp"

#include <xgrad/autodiff/support/error.hpp>
#include <xgrad/io/file/atomic_file.hpp>
#include <xgrad/io/text/format.hpp>

#include <sys/stat.h>
#include <unistd.h>

#include <map>
#include <optional>
#include <variant>

namespace xg::cli {
namespace {

/// A file's device and inode, or its canonical path if it does not exist yet.
using FileId = std::variant<std::pair<dev_t, ino_t>, std::filesystem::path>;

/// Returns nullopt for a file that cannot be overwritten, such as a pipe or a terminal. "-" means `descriptor`.
std::optional<FileId> get_file_id(const std::filesystem::path& path, int descriptor) {
    if (path.empty()) return {};
    struct stat status{};
    if ((path == "-" ? ::fstat(descriptor, &status) : ::stat(path.c_str(), &status)) != 0) {
        std::error_code error;
        const auto canonical = std::filesystem::weakly_canonical(std::filesystem::absolute(path), error);
        return error ? path : canonical;
    }
    if (!S_ISREG(status.st_mode)) return {};
    return std::pair(status.st_dev, status.st_ino);
}

std::string describe_file(const NamedFile& file, std::string_view stream_name) {
    return file.path == "-" ? std::string(stream_name) : format_text("{} '{}'", file.role, file.path.string());
}

io::Metadata try_load_metadata(const std::filesystem::path& path) try {
    return io::load_metadata(path);
} catch (const Error&) {
    return {};
}

void check_writable(const NamedFile& output) try {
    const io::AtomicFile uncommitted(output.path, "check_writable");
} catch (const Error& error) {
    throw Error(format_text("{}: {}", output.role, error.message()));
}

}  // namespace

bool is_stream(const std::filesystem::path& path) {
    std::error_code ignored;
    return std::filesystem::is_other(path, ignored);
}

void check_outputs(const std::vector<NamedFile>& inputs, const std::vector<NamedFile>& outputs) {
    std::map<FileId, std::string> names_by_id;
    for (const NamedFile& input : inputs) {
        if (const auto file_id = get_file_id(input.path, STDIN_FILENO)) {
            names_by_id.emplace(*file_id, describe_file(input, "the file on standard input"));
        }
    }
    for (const NamedFile& output : outputs) {
        const auto file_id = get_file_id(output.path, STDOUT_FILENO);
        if (!file_id) continue;
        const std::string name = describe_file(output, "standard output");
        if (const auto [other, is_new] = names_by_id.emplace(*file_id, name); !is_new) {
            throw Error(format_text("{} would overwrite {}: they are the same file", name, other->second));
        }
    }
    for (const NamedFile& output : outputs) {
        // Opening and closing a pipe would signal end of file to its reader.
        if (output.path.empty() || output.path == "-" || is_stream(output.path)) continue;
        check_writable(output);
    }
}

void check_replaceable(const std::filesystem::path& path, const detail::FileFormat& format) {
    if (!std::filesystem::is_regular_file(path) || std::filesystem::is_empty(path)) return;
    if (const auto validation_error = format.get_validation_error(try_load_metadata(path))) {
        throw Error(format_text("'{}' exists and {}, so it is not overwritten; remove it, or change -o", path.string(),
                                *validation_error));
    }
}

}  // namespace xg::cli
