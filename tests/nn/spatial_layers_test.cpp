// Convolution, pooling and resizing layers.
#include "support/checks.hpp"
#include "support/reference.hpp"
#include "support/samples.hpp"

#include <xgrad/xgrad.hpp>

namespace xg::test {
namespace {

/// The cases of tests/reference/convolution.py.
std::map<std::string, nn::AnyLayer> make_spatial_layers() {
    std::map<std::string, nn::AnyLayer> layers;
    const auto add = [&](const std::string& name, nn::AnyLayer layer) {
        layers.emplace("spatial/" + name, std::move(layer));
    };
    add("conv1d", nn::Conv1d(2, 3, 3, {.stride = 2, .padding = 2}));
    add("conv1d.same", nn::Conv1d(2, 2, 4, {.padding = "same", .dilation = 3, .groups = 2, .bias = false}));
    add("conv2d", nn::Conv2d(2, 2, {3, 2}, {.stride = {2, 1}, .padding = {1, 0}, .dilation = {1, 2}}));
    add("conv2d.same", nn::Conv2d(1, 2, {2, 4}, {.padding = "same"}));
    add("conv2d.groups", nn::Conv2d(4, 2, 2, {.padding = "valid", .groups = 2}));
    add("conv_transpose1d",
        nn::ConvTranspose1d(2, 4, 3, {.stride = 3, .padding = 1, .output_padding = 2, .groups = 2}));
    add("conv_transpose2d", nn::ConvTranspose2d(2, 1, 3, {.stride = 2, .padding = 1, .output_padding = {1, 0}}));
    add("conv_transpose2d.dilated", nn::ConvTranspose2d(2, 2, {2, 1}, {.groups = 2, .bias = false, .dilation = 2}));
    add("max_pool1d", nn::MaxPool1d(3, {.stride = 2, .padding = 1, .dilation = 2, .ceil_mode = true}));
    add("max_pool2d", nn::MaxPool2d(2));
    add("max_pool2d.ceil", nn::MaxPool2d({3, 2}, {.stride = 2, .padding = {1, 0}, .ceil_mode = true}));
    add("avg_pool1d", nn::AvgPool1d(3, {.stride = 2, .padding = 1, .ceil_mode = true}));
    add("avg_pool2d", nn::AvgPool2d({2, 3}));
    add("avg_pool2d.unpadded",
        nn::AvgPool2d(3, {.stride = 2, .padding = 1, .ceil_mode = true, .count_include_pad = false}));
    add("adaptive1d", nn::AdaptiveAvgPool1d(5));
    add("adaptive2d", nn::AdaptiveAvgPool2d({5, 2}));
    add("adaptive2d.global", nn::AdaptiveAvgPool2d(1));
    add("nearest1d", nn::Upsample({.scale_factor = 3}));
    add("nearest2d", nn::Upsample({.scale_factor = {2, 3}}));
    add("nearest2d.size", nn::Upsample({.size = {7, 2}}));
    add("linear", nn::Upsample({.scale_factor = 1.7, .mode = Interpolation::linear}));
    add("bilinear", nn::Upsample({.size = {2, 7}, .mode = Interpolation::bilinear}));
    add("bilinear.corners", nn::Upsample({.scale_factor = 2, .mode = Interpolation::bilinear, .align_corners = true}));
    add("batch_norm2d", nn::BatchNorm2d(2));
    add("flatten", nn::Sequential{nn::Flatten(), nn::Unflatten(1, {3, -1})});
    return layers;
}

/// The output, the input's gradient and those of the parameters.
Tensors compute_layer_results(nn::Layer& layer, Arg x, Arg upstream) {
    Tape tape({.persistent = true});
    const Tensor y = layer(x);
    tape.close();
    Tensors results{y, tape.gradient({.upstream = upstream}, y, x)};
    for (const Variable& weight : layer.parameters())
        results.push_back(tape.gradient({.upstream = upstream}, y, weight));
    return results;
}

TEST_CASE("spatial layers agree with PyTorch") {
    const auto layers = make_spatial_layers();
    CHECK(layers.size() == get_reference_names("spatial/").size());
    for (const auto& entry : layers) {
        nn::Layer& layer = *entry.second;
        const State& expected = reference(entry.first);
        for (const DType dtype : float_dtypes) {
            INFO(text(entry.first, " in ", dtype));
            layer.to(dtype);
            layer.load_state(extract_state_dict(expected));
            layer.train();
            const Tensor x = expected.at("x").to(dtype);
            const Tensors results = compute_layer_results(layer, x, expected.at("upstream").to(dtype));
            CHECK(results[0].dtype() == dtype);
            CHECK(close(results[0], expected.at("y")));
            CHECK(close(results[1], expected.at("d.x")));
            std::size_t next = 2;
            for (const auto& [key, weight] : layer.named_parameters())
                CHECK(close(results[next++], expected.at("d." + key)));
            layer.eval();
            CHECK(close(layer(x), expected.at(expected.contains("y_eval") ? "y_eval" : "y")));
        }
    }
}

TEST_CASE("spatial layers pass gradcheck, and are bitwise identical when compiled and frozen") {
    manual_seed(0);
    Sampler sampler;
    for (const auto& entry : make_spatial_layers()) {
        INFO(entry.first);
        nn::Layer& layer = *entry.second;
        const State& example = reference(entry.first);
        const auto input = [&] { return sampler.uniform(example.at("x").shape(), f32); };
        CHECK(gradcheck({.order = 2}, layer, [&](Arg x) { return sin(layer(x)); }, input()));

        const auto eager = [&](Arg x) { return compute_layer_results(layer, x, example.at("upstream").to(f32)); };
        const auto compiled = compile(eager);
        for (const MemoryLayout storage :
             {MemoryLayout::dense, MemoryLayout::dense, MemoryLayout::dense, MemoryLayout::transposed}) {
            const Tensor x = with_memory_layout(input(), storage);
            CHECK(is_bitwise_equal(compiled(x), eager(x)));
        }
        layer.eval();
        const Tensor x = input();
        CHECK(is_bitwise_equal(freeze(layer, input())(x), layer(x)));
    }
}

TEST_CASE("convolution weights are initialized within 1 / sqrt(fan_in), where fan_in includes the kernel size") {
    manual_seed(0);
    const nn::Conv2d layer(8, 500, 5, {.groups = 2});
    const nn::ConvTranspose1d transposed(500, 40, 5, {.groups = 2});
    CHECK(layer.weight.shape() == Shape{500, 4, 5, 5});
    CHECK(transposed.weight.shape() == Shape{500, 20, 5});
    for (const Variable& weights : {layer.weight, layer.bias, transposed.weight})
        CHECK(has_values(amax(abs(weights)), {0.099}, 0.001001));

    nn::init::kaiming_normal(layer.weight);
    CHECK(has_values(var(layer.weight) * 100, {2}, 0.03));
    nn::init::xavier_uniform(layer.weight);
    CHECK(has_values(var(layer.weight) * (100 + 500 * 25), {2}, 0.03));
    optim::apply_max_norm(layer.parameters(), 0.01);
    CHECK(close(norm(layer.weight, 2, {1, 2, 3}), full({500}, 0.01)));
}

TEST_CASE("a summary names convolutions and counts their weights") {
    nn::Sequential model{nn::Conv2d(1, 8, 3), nn::BatchNorm2d(8), nn::MaxPool2d(2)};
    const nn::Summary summary = nn::summary(model, zeros({1, 1, 28, 28}));
    CHECK(summary.rows[1].type == "Conv2d");
    CHECK(summary.rows[2].type == "BatchNorm2d");
    CHECK(summary.rows[3].output == Shape{1, 8, 13, 13});
    CHECK(summary.trainable == 8 * 9 + 3 * 8);
}

TEST_CASE("adaptive pooling of a large batch matches pooling one image") {
    const Tensor images = Sampler().uniform({400, 2, 11, 7});
    const Tensor upstream = Sampler(1).uniform({400, 2, 4, 5});
    const auto pool = [](Arg x) { return adaptive_avg_pool2d(x, {4, 5}); };
    const auto select_last = [](Arg x) { return select(x, 0, -1); };
    const auto [pooled, gradient] = vjp(pool, images, upstream);
    const auto [expected_output, expected_gradient] = vjp(pool, select_last(images), select_last(upstream));
    CHECK(close(select_last(pooled), expected_output, 1e-14));
    CHECK(close(select_last(gradient), expected_gradient, 1e-14));
}

TEST_CASE("adaptive pooling averages each window, and a NaN affects only its own windows") {
    for (Index size = 1; size <= 12; ++size) {
        for (Index output_size = 1; output_size <= 12; ++output_size) {
            Numbers expected;
            for (Index i = 0; i < output_size; ++i) {
                const Index first = i * size / output_size;
                const Index last = ((i + 1) * size - 1) / output_size;
                expected.push_back(static_cast<double>(first + last) / 2);
            }
            CHECK(has_values(adaptive_avg_pool1d(unsqueeze(arange(size, f64), 0), output_size), expected));
        }
    }
    CHECK(has_values(adaptive_avg_pool1d(tensor({{1.0, 2.0, 3.0, nan, 5.0}}), 2), {2, nan}));
}

TEST_CASE("Dropout2d drops entire channels, including in sample_dropout") {
    manual_seed(0);
    nn::Dropout2d layer(0.2);
    const Tensor x = ones({100, 100, 2, 3});
    const Tensor y = layer(x);
    CHECK(is_bitwise_equal(amin(y, {2, 3}), amax(y, {2, 3})));
    CHECK(all((y == 0) | (y == 1.25)).item<bool>());
    CHECK(has_values(mean(y), {1}, 0.02));
    layer.eval();
    CHECK(is_bitwise_equal(layer(x), x));
    CHECK(amax(nn::sample_dropout(layer, x, {.samples = 2}).stddev).item() > 0);
}

TEST_CASE("nearest interpolation handles very large integer factors and zero channels") {
    const Tensor pixel = full({1, 2, 1, 1}, 3);
    CHECK(is_bitwise_equal(interpolate(pixel, {.size = 300}), full({1, 2, 300, 300}, 3)));
    CHECK(is_bitwise_equal(interpolate(squeeze(pixel, 2), {.size = 65536}), full({1, 2, 65536}, 3)));
    CHECK(interpolate(zeros({1, 0, 2, 2}), {.scale_factor = 2}).shape() == Shape{1, 0, 4, 4});
}

TEST_CASE("spatial layers reject invalid sizes and options") {
    const Tensor images = ones({2, 3, 4, 5});
    CHECK(throws_error([] { return nn::Conv1d(0, 3, 1); }, "Conv1d", {"0 and 3"}));
    CHECK(throws_error([] { return nn::Conv2d(1, 3, {3, 0}); }, "Conv2d", {"(3, 0)"}));
    CHECK(throws_error([] { return nn::Conv2d(4, 6, 3, {.groups = 4}); }, "Conv2d",
                       {"in_channels = 4 and out_channels = 6", "groups = 4"}));
    CHECK(throws_error([] { return nn::ConvTranspose2d(4, 6, 3, {.groups = 0}); }, "ConvTranspose2d", {"groups = 0"}));
    CHECK(throws_error([&] { nn::Conv2d(3, 1, 5)(images); }, "conv2d"));
    CHECK(throws_error([&] { nn::BatchNorm2d(4)(images); }, "BatchNorm2d", {"(2, 3, 4, 5)"}));
    CHECK(throws_error([&] { nn::BatchNorm1d(3)(images); }, "BatchNorm1d", {"(2, 3, 4, 5)"}));
    CHECK(throws_error([] { nn::BatchNorm2d(3)(ones({1, 3, 1, 1})); }, "BatchNorm2d", {"(1, 3, 1, 1)"}));
    CHECK(throws_error([] { nn::Dropout2d()(ones({3, 4, 5})); }, "dropout2d", {"(3, 4, 5)"}));
    CHECK(throws_error([&] { unflatten(images, 2, {3, -1}); }, "unflatten", {"(2, 3, 4, 5)", "(3, -1)"}));
    CHECK(throws_error([&] { adaptive_avg_pool1d(images, 2); }, "adaptive_avg_pool1d", {"(2, 3, 4, 5)"}));
    CHECK(throws_error([&] { adaptive_avg_pool2d(images, {2, 0}); }, "adaptive_avg_pool2d", {"(2, 0)"}));

    const auto interpolate_throws = [](Arg x, const InterpolateOptions& options, const std::string& reason) {
        return throws_error([&] { interpolate(x, options); }, "interpolate", {text(x.shape()), reason});
    };
    CHECK(interpolate_throws(images, {}, "exactly one"));
    CHECK(interpolate_throws(images, {.size = 2, .scale_factor = 2}, "exactly one"));
    CHECK(interpolate_throws(images, {.size = 2, .mode = Interpolation::linear}, "bilinear"));
    CHECK(interpolate_throws(images, {.size = 2, .align_corners = true}, "align_corners"));
    for (const double factor : {0.1, -1.0, 1e30, nan})
        CHECK(interpolate_throws(images, {.scale_factor = factor}, "cannot resize"));
    CHECK(interpolate_throws(ones({3, 4}), {.size = 2}, "batch"));
    CHECK(interpolate_throws(ones({1, 3, 4}), {.size = {2, 3}}, "3D input"));
}

}  // namespace
}  // namespace xg::test
