#include <xgrad/autodiff/ops/host.hpp>
#include <xgrad/autodiff/ops/random.hpp>
#include <xgrad/autodiff/primitives/source.hpp>
#include <xgrad/autodiff/runtime/auto_fusion.hpp>
#include <xgrad/autodiff/runtime/batch_shard.hpp>
#include <xgrad/autodiff/runtime/device.hpp>
#include <xgrad/autodiff/runtime/no_grad.hpp>

#include <mutex>

namespace xg {

using namespace primitives;

namespace {

/// The latest seed, and how many threads' default generators have a stream of it.
struct {
    std::mutex mutex;
    std::uint64_t seed = 0;
    std::uint64_t count = 0;
} thread_streams;

/// The distance between the first draw indices of two threads' default generators.
constexpr std::uint64_t draws_per_stream = std::uint64_t{1} << 40;

Tensor make_state(std::uint64_t seed, std::uint64_t draw_count) {
    return generate<Index>({2}, [&](std::span<Index> state) {
        state[0] = static_cast<Index>(seed);
        state[1] = static_cast<Index>(draw_count);
    });
}

Ref<Node> make_random_node(std::string_view function_name, const Shape& shape, DType dtype, Index index_bound = 0) {
    check_shape(function_name, shape);
    Ref<Node> node = make_node(shape, dtype, get_context().device);
    node->index_bound = index_bound;
    return node;
}

/// Advances `generator`, and returns the state for one draw of `shape`. In data-parallel training, the state includes
/// the element offset of this rank's shard, so the values don't depend on the number of ranks. If the element count is
/// not a multiple of the local row count, all ranks get the same values.
Tensor get_next_shard_state(const Shape& shape, const Generator& generator) {
    Tensor state = generator.next_draw();
    const detail::BatchShard* const shard = detail::get_batch_shard();
    if (shard == nullptr || shape.empty() || shape.numel() % shard->get_local_row_count() != 0) return state;
    return generate<Index>({3}, [&](std::span<Index> words) {
        std::copy_n(reinterpret_cast<const Index*>(state.node().data), 2, words.begin());
        words[2] = shape.numel() / shard->get_local_row_count() * shard->first;
    });
}

Tensor sample_floats(std::string_view function_name, Distribution distribution, const Shape& shape,
                     const Generator& generator, DType dtype) {
    if (!is_floating(dtype)) fail(function_name, "dtype must be f32 or f64, but is ", dtype);
    Ref<Node> result = make_random_node(function_name, shape, dtype);
    const Tensor state = get_next_shard_state(shape, generator);
    return Random::apply(distribution, state, state, std::move(result));
}

}  // namespace

Generator::Generator(std::uint64_t seed) : state_(make_state(seed, 0)) {}

void Generator::manual_seed(std::uint64_t seed) const { state_.assign(make_state(seed, 0)); }

Tensor Generator::get_state() const { return {state_.read_node(), make_tensor_id()}; }

void Generator::set_state(const Tensor& state) const {
    if (state.dtype() != i64 || state.shape() != Shape{2}) {
        fail("set_state", "state must be i64 with shape (2), but is ", state.dtype(), " with shape ", state.shape());
    }
    state_.assign(make_host_readable("set_state", state, i64));
}

Tensor Generator::next_draw() const {
    if (is_freezing())
        fail("freeze", "the function draws random numbers; put the model in eval mode before freezing it");
    Tensor state = get_state();
    const auto* words = reinterpret_cast<const std::uint64_t*>(state.node().data);
    state_.write_node() = make_state(words[0], words[1] + 1).node_ref();
    return state;
}

const Generator& default_generator() {
    thread_local const Generator generator = [] {
        // The generator outlives the scopes that are open at first use, so it is created in the default context.
        const ContextScope default_context({});
        Generator result;
        const std::scoped_lock lock(thread_streams.mutex);
        result.set_state(make_state(thread_streams.seed, thread_streams.count++ * draws_per_stream));
        return result;
    }();
    return generator;
}

void manual_seed(std::uint64_t seed) {
    default_generator().manual_seed(seed);
    const std::scoped_lock lock(thread_streams.mutex);
    thread_streams.seed = seed;
    thread_streams.count = 1;  // the calling thread has stream 0
}

Tensor rand(const Shape& shape, const Generator& generator, DType dtype) {
    return sample_floats("rand", Distribution::uniform, shape, generator, dtype);
}

Tensor randn(const Shape& shape, const Generator& generator, DType dtype) {
    return sample_floats("randn", Distribution::normal, shape, generator, dtype);
}

Tensor rand_like(const Tensor& x) {
    const DeviceScope device_scope(x.device());
    return rand(x.shape(), x.dtype());
}

Tensor randn_like(const Tensor& x) {
    const DeviceScope device_scope(x.device());
    return randn(x.shape(), x.dtype());
}

Tensor randint(Index low, Index high, const Shape& shape, const Generator& generator) {
    Index range = 0;
    if (low >= high || __builtin_sub_overflow(high, low, &range))
        fail("randint", "the range [low, high) must contain between 1 and 2^63 - 1 integers, but is [", low, ", ", high,
             ')');
    Ref<Node> result = make_random_node("randint", shape, i64, range);
    const Tensor offsets = Random::apply(Distribution::integers, get_next_shard_state(shape, generator),
                                         Operand(range).to(i64), std::move(result));
    return low == 0 ? offsets : offsets + low;
}

Tensor randperm(Index count, const Generator& generator) {
    Ref<Node> result = make_random_node("randperm", {count}, i64, count);
    result->layout.device = Device::cpu;  // the shuffle is sequential
    const Tensor state = generator.next_draw();
    return move_to_default_device(Random::apply(Distribution::permutation, state, state, std::move(result)));
}

Tensor bernoulli(const Tensor& probabilities, const Generator& generator) {
    const DType dtype = probabilities.dtype();
    if (!is_floating(dtype)) fail("bernoulli", "the dtype of probabilities must be f32 or f64, but is ", dtype);
    const detail::LocalPause no_grad;
    if (!run_fused(probabilities.numel(), [&] {
             return all((probabilities >= 0) & (probabilities <= 1));
         }).item<bool>()) {
        fail("bernoulli", "probabilities, of shape ", probabilities.shape(), ", has a value outside [0, 1]");
    }
    const DeviceScope device_scope(probabilities.device());
    const Tensor uniform = sample_floats("bernoulli", Distribution::uniform, probabilities.shape(), generator, dtype);
    return run_fused(uniform.numel(), [&] { return (uniform < probabilities).to(dtype); });
}

Tensor random_mask(const Shape& shape, double probability, const Generator& generator) {
    if (!(probability >= 0 && probability <= 1))
        fail("random_mask", "probability must be in [0, 1], but is ", probability);
    Ref<Node> result = make_random_node("random_mask", shape, boolean);
    return Random::apply(Distribution::bernoulli, get_next_shard_state(shape, generator), Operand(probability).to(f64),
                         std::move(result));
}

}  // namespace xg
