#include "autodiff/cuda/gpu.hpp"
#include "support/temporary_directory.hpp"

#include <xgrad/train.hpp>

namespace xg::test {
namespace {

/// Calls `fit` once per entry of `epoch_counts`, resuming from any checkpoint, and returns the final losses,
/// predictions and weights.
Tensors run_fit(Device device, const std::vector<Index>& epoch_counts, const std::filesystem::path& checkpoint_path) {
    Tensors results;
    for (const Index epoch_count : epoch_counts) {
        manual_seed(3);
        const Tensor x = rand({203, 6});
        const Tensor labels = argmax(matmul(x - 0.5, randn({6, 3})), 1);
        nn::Sequential model(nn::Linear(6, 16), nn::Tanh(), nn::Dropout(0.1), nn::Linear(16, 3));
        model.to(device);
        optim::Adam adam(model.parameters(), {.lr = 0.01});
        const auto loss = [&](Arg batch, Arg classes) { return nn::cross_entropy(model(batch), classes); };
        const train::History history = train::fit(model, adam, {x, labels}, loss,
                                                  {.epochs = epoch_count,
                                                   .validation = {x, labels},
                                                   .checkpoints = {.path = checkpoint_path},
                                                   .log = nullptr});
        results = {tensor(history["loss"]), tensor(history["val_loss"]), train::predict(model, x),
                   model.parameters().front()};
        CHECK(results[2].device() == cpu);
        CHECK(model.device() == device);
    }
    return results;
}

GPU_TEST_CASE("fit on the GPU matches the CPU, and resuming from a checkpoint is bitwise identical") {
    if (!is_in_shard()) return;
    const TemporaryDirectory temporary;
    const Tensors uninterrupted = run_fit(cuda, {4}, {});
    CHECK(are_all_close(uninterrupted, run_fit(cpu, {4}, {}), 1e-4));
    CHECK(is_bitwise_equal(run_fit(cuda, {2, 4}, temporary.directory / "checkpoint"), uninterrupted));
}

}  // namespace
}  // namespace xg::test
