// Saving and loading a model's state through the umbrella headers.
#include "support/checks.hpp"
#include "support/temporary_directory.hpp"

#include <xgrad/io.hpp>
#include <xgrad/xgrad.hpp>

namespace xg::test {
namespace {

TEST_CASE_FIXTURE(TemporaryDirectory, "a model is saved and loaded under PyTorch's names") {
    nn::Sequential model{nn::Linear(784, 256), nn::ReLU(), nn::Linear(256, 784)};
    const Tensor x = rand({3, 784});
    const Tensor before = model(x);
    io::save(directory / "model.safetensors", model.state());
    for (const Variable& parameter : model.parameters()) parameter.assign(0);

    model.load_state(io::load(directory / "model.safetensors"));
    CHECK(is_bitwise_equal(model(x), before));
    CHECK(io::load(directory / "model.safetensors").at("2.weight").shape() == Shape{784, 256});
}

}  // namespace
}  // namespace xg::test
