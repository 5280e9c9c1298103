#include <xgrad/autodiff/support/error.hpp>
#include <xgrad/io/file/atomic_file.hpp>
#include <xgrad/io/text/format.hpp>

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <optional>
#include <random>
#include <utility>

namespace xg::io {
namespace {

/// Returns N if `path` resolves to /dev/fd/N. The shell owns that file and may have opened it for appending.
std::optional<int> find_descriptor(std::filesystem::path path) {
    if (path == "/dev/stdout") return STDOUT_FILENO;
    constexpr int max_link_count = 40;
    std::error_code error;
    for (int link_count = 0; link_count < max_link_count && std::filesystem::is_symlink(path, error); ++link_count) {
        if (std::filesystem::equivalent(path.parent_path(), "/dev/fd", error)) return std::stoi(path.filename());
        path = path.parent_path() / std::filesystem::read_symlink(path, error);
    }
    return std::nullopt;
}

std::string get_descriptor_path(int descriptor) { return format_text("/proc/self/fd/{}", descriptor); }

/// Opens an anonymous temporary file in `directory`. Returns -1 where that is unsupported, as on NFS or without /proc.
int open_anonymous_file([[maybe_unused]] const std::filesystem::path& directory) {
#ifdef O_TMPFILE
    const int descriptor = ::open(directory.c_str(), O_WRONLY | O_TMPFILE | O_CLOEXEC, 0666);
    if (descriptor < 0 || ::access(get_descriptor_path(descriptor).c_str(), F_OK) == 0) return descriptor;
    ::close(descriptor);
#endif
    return -1;
}

}  // namespace

AtomicFile::AtomicFile(std::filesystem::path path, std::string_view function_name)
    : function_name_(function_name), path_(std::move(path)) {
    struct stat status{};
    const bool exists = ::stat(path_.c_str(), &status) == 0;
    if (const std::optional<int> descriptor = find_descriptor(path_)) {
        descriptor_ = ::fcntl(*descriptor, F_DUPFD_CLOEXEC, 0);
    } else if (exists && S_ISFIFO(status.st_mode)) {
        if (::access(path_.c_str(), W_OK) != 0) fail(errno);
        is_unopened_pipe_ = true;
        return;
    } else if (exists && !S_ISREG(status.st_mode)) {
        open_stream();
    } else {
        open_temporary();
    }
    if (descriptor_ < 0) fail(errno);
    if (exists && !is_stream() && ::fchmod(descriptor_, status.st_mode & 0777) != 0) fail(errno);
}

void AtomicFile::open_temporary() {
    std::error_code error;
    target_path_ = std::filesystem::weakly_canonical(path_, error);
    if (error) fail(error.value());
    std::random_device random;
    temporary_path_ = target_path_.parent_path() / format_text(".xgrad-{:08x}{:08x}.tmp", random(), random());
    descriptor_ = open_anonymous_file(target_path_.has_parent_path() ? target_path_.parent_path() : ".");
    is_anonymous_ = descriptor_ >= 0;
    if (!is_anonymous_) descriptor_ = ::open(temporary_path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
}

void AtomicFile::replace_target() {
    if (::fsync(descriptor_) != 0) fail(errno);
    // `linkat` cannot overwrite the target, so an anonymous file is first linked to the temporary path.
    const std::string descriptor_path = get_descriptor_path(descriptor_);
    if (is_anonymous_ &&
        ::linkat(AT_FDCWD, descriptor_path.c_str(), AT_FDCWD, temporary_path_.c_str(), AT_SYMLINK_FOLLOW) != 0)
        fail(errno);
    if (::rename(temporary_path_.c_str(), target_path_.c_str()) != 0) fail(errno);
}

void AtomicFile::open_stream() {
    is_unopened_pipe_ = false;
    descriptor_ = ::open(path_.c_str(), O_WRONLY | O_NOCTTY | O_CLOEXEC);
    if (descriptor_ < 0) fail(errno);
}

void AtomicFile::write(std::string_view bytes) {
    if (is_unopened_pipe_) open_stream();
    while (!bytes.empty()) {
        const ssize_t written = ::write(descriptor_, bytes.data(), bytes.size());
        if (written < 0 && errno != EINTR) fail(errno);
        if (written > 0) bytes.remove_prefix(static_cast<std::size_t>(written));
    }
}

void AtomicFile::rewrite_start(std::string_view bytes) {
    if (is_stream()) fail(ESPIPE);
    if (::lseek(descriptor_, 0, SEEK_SET) < 0) fail(errno);
    write(bytes);
    if (::lseek(descriptor_, 0, SEEK_END) < 0) fail(errno);
}

void AtomicFile::commit() {
    if (is_unopened_pipe_) open_stream();
    if (descriptor_ < 0) fail(EBADF);
    if (!is_stream()) replace_target();
    ::close(std::exchange(descriptor_, -1));
}

void AtomicFile::discard() noexcept {
    if (descriptor_ < 0) return;
    ::close(std::exchange(descriptor_, -1));
    if (!is_stream()) ::unlink(temporary_path_.c_str());
}

void AtomicFile::fail(int error_number) {
    discard();
    detail::fail(function_name_, "cannot write ", path_, ": ", std::generic_category().message(error_number));
}

}  // namespace xg::io
