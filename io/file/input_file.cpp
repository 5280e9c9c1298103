#include <xgrad/io/file/input_file.hpp>

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <cerrno>
#include <limits>
#include <optional>
#include <sstream>

namespace xg::detail {
namespace {

int open_for_zlib(const std::filesystem::path& path) {
    // Standard input is duplicated, because zlib closes its descriptor.
    return path == "-" ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : open(path.c_str(), O_RDONLY | O_CLOEXEC);
}

/// Returns nothing for a pipe. Uses the descriptor, because a concurrent save may replace the path.
std::optional<std::size_t> get_regular_file_size(int descriptor) {
    struct stat status{};
    if (fstat(descriptor, &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
    return static_cast<std::size_t>(status.st_size);
}

}  // namespace

InputFile::InputFile(std::string_view function_name, std::filesystem::path path)
    : function_name_(function_name),
      path_(std::move(path)),
      descriptor_(open_for_zlib(path_)),
      file_(gzdopen(descriptor_, "rb"), gzclose) {
    if (!file_) fail(std::generic_category().message(errno));
}

std::vector<unsigned char> InputFile::read(std::size_t count, std::string_view description) {
    if (count > get_max_size()) fail("truncated: the file is too small for the ", count, " bytes of ", description);
    constexpr std::size_t chunk_bytes = 1 << 20;
    std::vector<unsigned char> bytes;
    while (bytes.size() < count) {
        const std::size_t buffered_count = bytes.size();
        bytes.resize(buffered_count + std::min(chunk_bytes, count - buffered_count));
        const std::size_t read_count =
            buffered_count + read_some(&bytes[buffered_count], bytes.size() - buffered_count);
        if (read_count < bytes.size())
            fail("truncated: the file ends after ", read_count, " of the ", count, " bytes of ", description);
    }
    return bytes;
}

void InputFile::fail_with_hints(const std::string& message, std::vector<OptionHint> options) const {
    throw Error(function_name_, (std::ostringstream() << path_ << ": " << message).str(), std::move(options));
}

unsigned char* InputFile::map(std::size_t count) const {
    void* const start = mmap(nullptr, count, PROT_READ, MAP_SHARED, descriptor_, 0);
    if (start == MAP_FAILED) fail("mmap failed: ", std::generic_category().message(errno));
    return static_cast<unsigned char*>(start);
}

std::size_t InputFile::read_some(void* buffer, std::size_t count) {
    char* const bytes = static_cast<char*>(buffer);
    const std::size_t buffered_count = peeked_.copy(bytes, count);
    peeked_.erase(0, buffered_count);
    return buffered_count + read_from_file(bytes + buffered_count, count - buffered_count);
}

std::string_view InputFile::peek(std::size_t count) {
    if (const std::size_t buffered_count = peeked_.size(); buffered_count < count) {
        peeked_.resize(count);
        peeked_.resize(buffered_count + read_from_file(&peeked_[buffered_count], count - buffered_count));
    }
    return std::string_view(peeked_).substr(0, count);
}

std::size_t InputFile::read_from_file(char* buffer, std::size_t count) {
    const std::size_t read_count = gzfread(buffer, 1, count, file_.get());
    int status = Z_OK;
    gzerror(file_.get(), &status);
    if (status == Z_ERRNO) fail(std::generic_category().message(errno));
    if (status == Z_BUF_ERROR) fail("truncated: the gzip stream ends early");
    if (status != Z_OK) fail("the gzip stream is corrupt: ", zError(status));
    return read_count;
}

std::size_t InputFile::get_max_size() const {
    constexpr std::size_t max_deflate_ratio = 1032;
    const std::optional<std::size_t> size = get_regular_file_size(descriptor_);
    if (path_ == "-" || !size) return std::numeric_limits<std::size_t>::max();
    return *size * (gzdirect(file_.get()) != 0 ? 1 : max_deflate_ratio);
}

bool InputFile::is_seekable() const {
    return path_ != "-" && get_regular_file_size(descriptor_) && gzdirect(file_.get()) != 0;
}

void InputFile::read_at(std::size_t offset, void* buffer, std::size_t count) const {
    const ssize_t read_count = pread(descriptor_, buffer, count, static_cast<off_t>(offset));
    if (read_count < 0) fail(std::generic_category().message(errno));
    if (static_cast<std::size_t>(read_count) < count) fail("the file was truncated during the read");
}

}  // namespace xg::detail
