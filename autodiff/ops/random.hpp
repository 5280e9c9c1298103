// Random tensors, from Philox4x32-10. An element depends only on the seed, the draw index and the element's index, so
// results don't depend on the thread count or on `compile`.
#pragma once

#include <xgrad/autodiff/runtime/variable.hpp>

namespace xg {

/// A random number generator. Copies share its state. It is not thread-safe.
class Generator {
public:
    explicit Generator(std::uint64_t seed = 0);

    /// Sets the seed, and resets the draw count to 0.
    void manual_seed(std::uint64_t seed) const;
    /// The state is an i64 tensor of (seed, draw count).
    Tensor get_state() const;
    void set_state(const Tensor& state) const;

    /// Returns the state for one draw, and increments the draw count.
    Tensor next_draw() const;

private:
    Variable state_;
};

/// The calling thread's own generator.
const Generator& default_generator();
/// Seeds the calling thread's generator. Threads that have not drawn yet get disjoint streams of the same seed, in
/// the order of their first draws.
void manual_seed(std::uint64_t seed);

/// Uniform in [0, 1).
Tensor rand(const Shape& shape, const Generator& generator, DType dtype = f32);
inline Tensor rand(const Shape& shape, DType dtype = f32) { return rand(shape, default_generator(), dtype); }
/// Standard normal.
Tensor randn(const Shape& shape, const Generator& generator, DType dtype = f32);
inline Tensor randn(const Shape& shape, DType dtype = f32) { return randn(shape, default_generator(), dtype); }
/// `rand` and `randn` with the shape, dtype and device of `x`.
Tensor rand_like(const Tensor& x);
Tensor randn_like(const Tensor& x);

/// Uniform i64 in [low, high).
Tensor randint(Index low, Index high, const Shape& shape, const Generator& generator = default_generator());
inline Tensor randint(Index high, const Shape& shape, const Generator& generator = default_generator()) {
    return randint(0, high, shape, generator);
}
/// A random permutation of [0, count), as i64.
Tensor randperm(Index count, const Generator& generator = default_generator());

/// 1 with the given probabilities and 0 otherwise, in the dtype of `probabilities`.
Tensor bernoulli(const Tensor& probabilities, const Generator& generator = default_generator());
/// Booleans, each true with `probability`.
Tensor random_mask(const Shape& shape, double probability, const Generator& generator = default_generator());

}  // namespace xg
