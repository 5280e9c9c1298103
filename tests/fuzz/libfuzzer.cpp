// The libFuzzer entry point. XGRAD_FUZZ_TARGET selects the target.
#include "targets.hpp"

#include <cstdint>
#include <cstdlib>

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t size) {
    static const char* const name = std::getenv("XGRAD_FUZZ_TARGET");
    xg::fuzz::targets.at(name == nullptr ? "" : name)({reinterpret_cast<const char*>(bytes), size});
    return 0;
}
