#pragma once

#include <array>
#include <cstdio>
#include <new>

namespace xg::detail {

/// A `std::bad_alloc` that reports the sizes. The message is stored inline, so constructing it does not allocate.
class OutOfMemory final : public std::bad_alloc {
public:
    OutOfMemory(const char* memory_kind, std::size_t requested_bytes, std::size_t used_bytes) {
        std::snprintf(message_.data(), message_.size(), "out of %s: cannot allocate %zu bytes, with %zu in use",
                      memory_kind, requested_bytes, used_bytes);
    }
    const char* what() const noexcept override { return message_.data(); }

private:
    std::array<char, 112> message_{};
};

}  // namespace xg::detail
