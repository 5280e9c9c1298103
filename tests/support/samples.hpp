// Test inputs that don't depend on the library's random number generator.
#pragma once

#include <xgrad/autodiff/ops/host.hpp>

#include <array>

namespace xg::test {

inline constexpr std::array float_dtypes{f32, f64};

/// A seeded random number generator that is deterministic across platforms.
class Sampler {
public:
    explicit Sampler(std::uint64_t seed = 0) : state_(seed) {}

    std::uint64_t next_word();
    /// A uniform integer in [0, count).
    Index sample_index(Index count) { return static_cast<Index>(next_word() % static_cast<std::uint64_t>(count)); }
    double sample_real(double low, double high) {
        return low + (high - low) * static_cast<double>(next_word() >> 11) * 0x1p-53;
    }
    /// Uniform values in [low, high), converted to `dtype`.
    Tensor uniform(const Shape& shape, DType dtype = f64, double low = -2, double high = 2);

private:
    std::uint64_t state_;
};

/// A tensor of the row-major `values`, converted to `dtype` by `static_cast`.
Tensor make_tensor_from_values(const std::vector<double>& values, const Shape& shape, DType dtype = f64);

enum class MemoryLayout : std::uint8_t { dense, transposed, flipped, stepped };
inline constexpr std::array memory_layouts{MemoryLayout::dense, MemoryLayout::transposed, MemoryLayout::flipped,
                                           MemoryLayout::stepped};
std::ostream& operator<<(std::ostream& out, MemoryLayout memory_layout);

/// The shape and values of `x`, with the given memory layout.
Tensor with_memory_layout(const Tensor& x, MemoryLayout memory_layout);

}  // namespace xg::test
