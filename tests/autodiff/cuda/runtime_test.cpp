// The backend's use of the CUDA runtime: graph updates, uploads and threads.
#include "autodiff/cuda/gpu.hpp"

#include <xgrad/autodiff/cuda/cuda_graph.hpp>

#include <thread>

namespace xg::test {
namespace {

/// Large enough for cuBLAS.
constexpr Index matrix_size = 700;

Tensor make_matrix(Index row_count) { return (rand({row_count, matrix_size}) - 0.5).to(cuda); }

GPU_TEST_CASE("batches sliced from a GPU tensor do not recapture the graph") {
    if (!is_in_shard()) return;
    constexpr Index batch_size = 601;  // the slices are aligned to 16 bytes, but not to 256
    const Tensor data = make_matrix(10 * batch_size);
    const Tensor weight = make_matrix(matrix_size);
    const auto forward = [&](Arg batch) { return tanh(matmul(batch, weight)); };
    const auto slice_and_forward = [&](Index first_row) { return forward(narrow(data, 0, first_row, batch_size)); };
    const auto compiled_forward = compile(forward);
    const auto compiled_slice_and_forward = compile(slice_and_forward);
    Index warm_capture_count = 0;
    for (Index batch = 0; batch < 10; ++batch) {
        INFO("batch ", batch);
        if (batch == 5) warm_capture_count = detail::cuda::get_capture_count();
        const Tensor expected = slice_and_forward(batch * batch_size);
        CHECK(is_bitwise_equal(compiled_forward(narrow(data, 0, batch * batch_size, batch_size)), expected));
        CHECK(is_bitwise_equal(compiled_slice_and_forward(batch * batch_size), expected));
    }
    CHECK(detail::cuda::get_capture_count() == warm_capture_count);
}

GPU_TEST_CASE("a compiled matmul matches eager mode when its operands' addresses and alignments change") {
    if (!is_in_shard()) return;
    const Tensor elements = flatten(make_matrix(matrix_size + 1));
    const Tensor weight = make_matrix(matrix_size);
    const auto function = [&](Arg x, double scale) { return Tensors{matmul(x, weight), exp(x * scale)}; };
    const auto compiled = compile(function);
    std::vector<Tensors> results;  // kept alive, so that every call's outputs have new addresses
    for (const Index offset : {0, 0, 1, 1, 64, 2, 4, 8, 0, 3, 3}) {
        INFO("offset ", offset);
        const Tensor x = reshape(narrow(elements, 0, offset, matrix_size * matrix_size), {matrix_size, matrix_size});
        const double scale = 0.1 * static_cast<double>(results.size() + 2);
        CHECK(is_bitwise_equal(results.emplace_back(compiled(x, scale)), function(x, scale)));
    }
}

GPU_TEST_CASE("an upload has read its source on return, even while the GPU is busy") {
    if (!is_in_shard()) return;
    const Tensor matrix = make_matrix(matrix_size);
    for (const Index element_count : {100, 100'000, 5'000'000}) {
        Tensors uploads;
        for (int value = 0; value < 4; ++value) {
            for (int repeat = 0; repeat < 50; ++repeat) matmul(matrix, matrix);
            // The CPU's pool hands the source's block to the next iteration.
            uploads.push_back(contiguous(full({element_count}, value + 0.5)).to(cuda));
        }
        for (std::size_t value = 0; value < uploads.size(); ++value) {
            CHECK(amin(uploads[value]).item() == static_cast<double>(value) + 0.5);
            CHECK(amax(uploads[value]).item() == static_cast<double>(value) + 0.5);
        }
    }
}

GPU_TEST_CASE("a thread's first CUDA call may be a cuBLAS matmul") {
    if (!is_in_shard()) return;
    const Tensor matrix = make_matrix(matrix_size);
    const Tensor expected = matmul(matrix, matrix);
    matmul(matrix, matrix);  // leaves an idle block, so that the thread does not call cudaMalloc
    Tensor actual;
    std::jthread([&] { CHECK_NOTHROW(actual = matmul(matrix, matrix)); }).join();
    CHECK(is_bitwise_equal(actual, expected));
}

GPU_TEST_CASE("a compiled function with static lifetime is destroyed safely at exit") {
    if (!is_in_shard()) return;
    static const auto compiled = compile([](Arg x) { return x * 2 + 1; });
    CHECK(has_values(compiled(ones({2}).to(cuda)), {3, 3}));
}

}  // namespace
}  // namespace xg::test
