#pragma once

#include <cstdint>
#include <iosfwd>

namespace xg {

/// The memory that holds a tensor, which also selects the backend that computes on it. `cuda` is CUDA device 0.
enum class Device : std::uint8_t { cpu, cuda };

inline constexpr Device cpu = Device::cpu;
inline constexpr Device cuda = Device::cuda;

/// Prints the name, such as `cuda`.
std::ostream& operator<<(std::ostream& out, Device device);

}  // namespace xg
