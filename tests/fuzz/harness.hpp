// Helpers shared by the fuzz targets.
#pragma once

#include <xgrad/autodiff/ops/host.hpp>
#include <xgrad/autodiff/support/error.hpp>

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <filesystem>

namespace xg::fuzz {

inline void require(bool condition, std::string_view message) {
    if (!condition) throw std::logic_error(std::string(message));
}

inline bool is_same_number(double a, double b) { return a == b || (std::isnan(a) && std::isnan(b)); }

inline bool is_same_tensor(const Tensor& a, const Tensor& b) {
    return a.dtype() == b.dtype() && a.shape() == b.shape() &&
           std::ranges::equal(to_vector<double>(a), to_vector<double>(b), is_same_number);
}

/// An in-memory file. The library's writers treat it as a stream, and append to it.
class MemoryFile {
public:
    explicit MemoryFile(std::string_view bytes = {}) {
        require(write(descriptor_, bytes.data(), bytes.size()) == std::ssize(bytes), "cannot write the in-memory file");
    }
    MemoryFile(const MemoryFile&) = delete;
    MemoryFile& operator=(const MemoryFile&) = delete;
    ~MemoryFile() { close(descriptor_); }

    std::filesystem::path path() const { return "/dev/fd/" + std::to_string(descriptor_); }

    /// Returns false if `action` throws an `Error`, whose message must name this file, be short and contain no control
    /// characters.
    bool try_run(const auto& action) const {
        try {
            action();
            return true;
        } catch (const Error& error) {
            const std::string message = error.what();
            const auto is_control = [](unsigned char c) { return c < ' ' || c == 0x7F; };
            require(message.contains(path().string()), "an error names no file: " + message);
            require(message.size() < 2000 && std::ranges::none_of(message, is_control),
                    "an error is too long or has control characters: " + message);
            return false;
        }
    }

private:
    int descriptor_ = memfd_create("input", MFD_CLOEXEC);
};

}  // namespace xg::fuzz
