// Transfers between devices, device errors, and the GPU with threads and observers.
#include "autodiff/cuda/gpu.hpp"

#include <thread>

namespace xg::test {
namespace {

TEST_CASE("without a GPU, moving to cuda throws and leaves the model on the CPU" * doctest::test_suite("nvrtc")) {
    CHECK(is_available(cpu));
    if (is_available(cuda)) return;
    CHECK(throws_error([] { ones({2}).to(cuda); }, "cuda"));
    nn::Linear layer(2, 2);
    CHECK(throws_error([&] { layer.to(cuda); }, "cuda"));
    CHECK(layer.device() == cpu);
    CHECK(layer(ones({1, 2})).shape() == Shape{1, 2});
}

GPU_TEST_CASE("to(device) transfers values and gradients") {
    if (!is_in_shard()) return;
    const auto function = [](Arg x, Arg scale) {
        Tape tape;
        const Tensor loss = sum((square(x.to(cuda)) * scale).to(cpu)) + sum(x);
        const auto [x_gradient, scale_gradient] = tape.gradient(loss, x, scale);
        return Tensors{loss, x_gradient, scale_gradient};
    };
    const auto compiled = compile(function);
    for (const double scale : {2.0, 3.0, 5.0}) {
        const Tensors expected{tensor(14 * scale + 6), tensor({1 + 2 * scale, 1 + 4 * scale, 1 + 6 * scale}),
                               tensor(14.0)};
        for (const Tensors& results :
             {function(tensor({1.0, 2.0, 3.0}), tensor(scale)), compiled(tensor({1.0, 2.0, 3.0}), tensor(scale))}) {
            CHECK(is_bitwise_equal(results, expected));
            for (const Tensor& result : results) CHECK(result.device() == cpu);
        }
    }
}

GPU_TEST_CASE("mixing devices throws, but scalars, indices and masks are transferred implicitly") {
    if (!is_in_shard()) return;
    const Tensor on_cpu = rand({2, 2});
    const Tensor on_gpu = on_cpu.to(cuda);
    CHECK(throws_error([&] { on_gpu + on_cpu; }, "add", {"cpu", "cuda"}));
    CHECK(throws_error([&] { on_gpu + ones({2}); }, "add", {"cpu", "cuda"}));
    CHECK(throws_error([&] { matmul(on_cpu, on_gpu); }, "matmul", {"cpu", "cuda"}));
    CHECK(throws_error([&] { cat({on_cpu, on_gpu}); }, "cat", {"cpu", "cuda"}));
    CHECK(throws_error([&] { nn::Linear(2, 2)(on_gpu); }, "matmul", {"cpu", "cuda"}));
    CHECK(throws_error([&] { freeze([](Arg x) { return x * 2; }, on_gpu); }, "freeze", {"cpu", "cuda"}));
    CHECK(throws_error([&] { index_select(on_gpu, 0, tensor({2}).to(cuda)); }, "index_select", {"out of range"}));

    const auto use_cpu_operands = [](Arg x) {
        return where(tensor({true, false}), index_select(x, 0, tensor({1, 1, 0})) * tensor(2.0F), 7);
    };
    CHECK(use_cpu_operands(on_gpu).device() == cuda);
    CHECK(is_bitwise_equal(use_cpu_operands(on_gpu), use_cpu_operands(on_cpu)));
}

GPU_TEST_CASE("running out of GPU memory throws bad_alloc, and later ops work") {
    if (!is_in_shard()) return;
    const Variable weight(ones({3}).to(cuda));
    const auto allocate_too_much = [&] {
        weight.assign(weight + 1);
        return broadcast_to(weight, {Index{1} << 36, 3}) * 2;
    };
    CHECK_THROWS_WITH_AS(compile(allocate_too_much)(), doctest::Contains("out of memory on cuda"), std::bad_alloc);
    CHECK(has_values(weight, {1, 1, 1}));
    CHECK_THROWS_AS(allocate_too_much(), std::bad_alloc);
    CHECK(has_values(weight * 2, {4, 4, 4}));
}

GPU_TEST_CASE("threads can share a compiled GPU function, and repeated calls allocate no more memory") {
    if (!is_in_shard()) return;
    const auto sum_squares = compile([](Arg x, int factor) { return sum(square(x * factor)); });
    const Tensor x = ones({100, 100}).to(cuda);
    std::atomic<int> mismatch_count = 0;
    const auto run_calls = [&](int first) {
        for (int factor = first; factor < first + 10; ++factor)
            mismatch_count += sum_squares(x, factor).item() == 1e4 * factor * factor ? 0 : 1;
    };
    {
        const std::jthread other_thread(run_calls, 10);
        run_calls(0);
    }
    const MemoryUsage initial_usage = memory_usage(cuda);
    run_calls(20);
    CHECK(mismatch_count == 0);
    CHECK(memory_usage(cuda).used == initial_usage.used);
    CHECK(memory_usage(cuda).idle == initial_usage.idle);
}

GPU_TEST_CASE("a rank on the GPU generates its shard of the batch's random numbers") {
    if (!is_in_shard()) return;
    const Tensor full_batch = rand({7, 45}, Generator(1));
    const detail::BatchShard shard{2, 3, 7, {}};
    const detail::BatchShardScope scope(&shard);
    const DeviceScope on_gpu(cuda);
    CHECK(is_bitwise_equal(rand({3, 45}, Generator(1)), narrow(full_batch, 0, 2, 3)));
}

GPU_TEST_CASE("DetectAnomaly reports a NaN computed on the GPU") {
    if (!is_in_shard()) return;
    const DetectAnomaly detector;
    CHECK(throws_error([] { log(tensor({1.0, -1.0}).to(cuda)); }, "DetectAnomaly", {"log", "NaN"}));
}

}  // namespace
}  // namespace xg::test
