// Compares the GPU's results with the CPU's, and compiled results with eager ones.
#include "autodiff/compile/random_history.hpp"
#include "autodiff/cuda/gpu.hpp"
#include "autodiff/ops/table.hpp"
#include "support/reference.hpp"

namespace xg::test {
namespace {

Tensors run_on_gpu(const OpRow& row, const Tensors& inputs) {
    const DeviceScope on_gpu(cuda);
    Tensors results;
    CHECK_NOTHROW(results = row.value_and_gradients(copy_to_gpu(inputs)));
    for (const Tensor& result : results) CHECK(result.device() == cuda);
    return results;
}

void check_row_matches_cpu(const OpRow& row, const Tensors& inputs, DType dtype) {
    CHECK(are_all_close(run_on_gpu(row, inputs), row.value_and_gradients(inputs), get_gpu_tolerance(dtype)));
}

GPU_TEST_CASE("every op's value and gradients on the GPU match the CPU's") {
    for (const OpRow& row : get_shard_rows()) {
        INFO(row.name);
        for (const DType dtype : float_dtypes) {
            INFO(text(dtype));
            check_row_matches_cpu(row, row.sample(large_sizes, dtype), dtype);
        }
        // The PyTorch reference cases cover empty, rank-0, integer and boolean inputs.
        for (const std::string& name : get_reference_names("op/" + row.name + '/')) {
            INFO(name);
            const Tensors inputs = get_numbered_tensors(reference(name), "x");
            const bool has_floats = std::ranges::any_of(inputs, [](Arg x) { return x.dtype() == f64; });
            if (has_floats || row.accepts_integers) check_row_matches_cpu(row, inputs, has_floats ? f64 : f32);
        }
    }
}

GPU_TEST_CASE("every op runs on its inputs' device without a DeviceScope") {
    for (const OpRow& row : get_shard_rows()) {
        if (is_factory_row(row)) continue;
        INFO(row.name);
        const Tensors inputs = row.sample({3, 5, 19}, f32);
        const Tensors gpu_inputs = copy_to_gpu(inputs);
        Tensors actual;
        CHECK_NOTHROW(actual = compute_result_and_square_gradients(row, gpu_inputs));
        for (const Tensor& result : actual) CHECK(result.device() == cuda);
        CHECK(are_all_close(actual, compute_result_and_square_gradients(row, inputs), get_gpu_tolerance(f32)));
    }
}

GPU_TEST_CASE("every op accepts strided GPU inputs, and is bitwise identical when compiled") {
    for (const OpRow& row : get_shard_rows()) {
        const Tensors dense = row.sample({3, 5, 19}, f32);
        for (const MemoryLayout storage : {MemoryLayout::transposed, MemoryLayout::flipped, MemoryLayout::stepped}) {
            INFO(text(row.name, ", ", storage));
            Tensors inputs = copy_to_gpu(dense);
            for (Tensor& input : inputs) input = with_memory_layout(input, storage);
            const Tensors eager = run_on_gpu(row, inputs);
            CHECK(are_all_close(eager, row.value_and_gradients(dense), get_gpu_tolerance(f32)));
            if (storage == MemoryLayout::transposed) CHECK(is_bitwise_equal(compile(run_on_gpu)(row, inputs), eager));
        }
    }
}

GPU_TEST_CASE("random programs on the GPU match the CPU, and are bitwise identical when compiled") {
    const auto [first, last] = get_seed_range();
    for (std::uint64_t seed = first; seed <= last; ++seed) {
        if (!is_in_shard(seed)) continue;
        INFO("seed ", seed);
        const RandomHistory expected = run_eager_program(seed);
        const DeviceScope on_gpu(cuda);
        const RandomHistory eager = run_eager_program(seed);
        for (std::size_t call = 0; call < eager.calls.size(); ++call)
            CHECK_MESSAGE(are_all_close(eager.calls[call], expected.calls[call], 1e-3), "call ", call);
        const RandomHistory compiled = run_compiled_program(seed, {});
        CHECK(is_same_history(compiled, eager));
        CHECK(compiled.stats.hits > 0);
    }
}

GPU_TEST_CASE("matmul on the GPU has full precision for every size and memory order") {
    std::size_t case_index = 0;
    Sampler sampler(1);
    for (const auto [row_count, k_size, column_count] : std::vector<std::array<Index, 3>>{{1, 1, 1},
                                                                                          {32, 30, 64},
                                                                                          {128, 784, 256},
                                                                                          {130, 250, 1001},
                                                                                          {1000, 128, 784},
                                                                                          {3, 5000, 1},
                                                                                          {700, 900, 800},
                                                                                          {5, 0, 3}}) {
        for (int variant = 0; variant < 8; ++variant) {
            if (!is_in_shard(case_index++)) continue;
            INFO(text(row_count, ' ', k_size, ' ', column_count, ", variant ", variant));
            const DType dtype = variant < 4 ? f32 : f64;
            const Tensor a = sampler.uniform({row_count, k_size}, dtype);
            const Tensor b = sampler.uniform({k_size, column_count}, dtype);
            const auto to_gpu = [&](Arg x, int bit) {
                return with_memory_layout(x.to(cuda),
                                          (variant & bit) != 0 ? MemoryLayout::transposed : MemoryLayout::dense);
            };
            // Operands rounded to TF32 would exceed this tolerance a hundredfold.
            CHECK(are_all_close({matmul(to_gpu(a, 1), to_gpu(b, 2)).to(f64)}, {matmul(a.to(f64), b.to(f64))},
                                dtype == f32 ? 3e-6 : 1e-13));
        }
    }
}

GPU_TEST_CASE("a batched cuBLAS matmul matches the CPU, to bf16 tolerance in a bf16 scope") {
    if (!is_in_shard()) return;
    Sampler sampler(2);
    const Tensor a = sampler.uniform({3, 512, 512}, f32);
    const Tensor b = sampler.uniform({1, 512, 520}, f32);
    const Tensors expected{matmul(a, b)};
    CHECK(are_all_close({matmul(a.to(cuda), b.to(cuda))}, expected, 3e-6));
    const PrecisionScope bf16_scope(Precision::bf16);
    CHECK(are_all_close({matmul(a.to(cuda), b.to(cuda))}, expected, 1e-2));
}

GPU_TEST_CASE("long reductions and scans on the GPU match the CPU, and are bitwise identical when compiled") {
    std::size_t case_index = 0;
    Sampler sampler(3);
    for (const Shape& shape : {Shape{1, 1'000'003, 1}, Shape{3, 5000, 1}, Shape{1, 9000, 70}, Shape{2, 1024, 3},
                               Shape{40, 600, 33}, Shape{100'000, 7, 1}}) {
        if (!is_in_shard(case_index++)) continue;
        INFO(text(shape));
        const auto reduce_all = [](Arg x) {
            return Tensors{sum(x, 1), amax(x, 1), argmin(x, 1), cumsum(x, 1), softmax(x, 1), x - mean(x, 1, true)};
        };
        const Tensor x = sampler.uniform(shape, f32);
        const Tensors eager = reduce_all(x.to(cuda));
        CHECK(are_all_close(eager, reduce_all(x), get_gpu_tolerance(f32)));
        CHECK(is_bitwise_equal(compile(reduce_all)(x.to(cuda)), eager));
    }
}

GPU_TEST_CASE("a seed generates the same random numbers on both devices") {
    if (!is_in_shard()) return;
    const auto generate_numbers = [](Device device) {
        const DeviceScope scope(device);
        const Generator generator(0x123456789);
        return std::pair(
            Tensors{rand({1001}, generator), rand({1001}, generator, f64), random_mask({1001}, 0.3, generator),
                    randint(-5, 1'000'000'000'000, {1001}, generator), randperm(100, generator)},
            Tensors{randn({1001}, generator), randn({1001}, generator, f64)});
    };
    CHECK(is_bitwise_equal(generate_numbers(cuda).first, generate_numbers(cpu).first));
    CHECK(are_all_close(generate_numbers(cuda).second, generate_numbers(cpu).second, 2e-6));
}

}  // namespace
}  // namespace xg::test
