// Convolution and pooling on random geometries, against reference loops.
#include <xgrad/xgrad.hpp>

#include "support/checks.hpp"
#include "support/samples.hpp"
#include "support/threads.hpp"

#include <doctest/doctest.h>

namespace xg::test {
namespace {

struct WindowAxis {
    Index size, kernel, stride, dilation, padding;

    Index get_output_size() const { return (size + 2 * padding - (kernel - 1) * dilation - 1) / stride + 1; }
    /// The number of trailing elements that the stride skips.
    Index get_output_padding() const { return (size + 2 * padding - (kernel - 1) * dilation - 1) % stride; }
};

struct WindowCase {
    Index batch, groups, in_channels, out_channels;  ///< channels are per group
    WindowAxis vertical, horizontal;
    DType dtype;

    Shape get_input_shape() const { return {batch, groups * in_channels, vertical.size, horizontal.size}; }
    Shape get_weight_shape() const { return {groups * out_channels, in_channels, vertical.kernel, horizontal.kernel}; }
    Shape get_output_shape(Index channels) const {
        return {batch, channels, vertical.get_output_size(), horizontal.get_output_size()};
    }
    Extents get_extents(Index WindowAxis::* setting) const { return {vertical.*setting, horizontal.*setting}; }

    /// Calls `action(position, tap, element)` for each tap of each window, except for taps in the padding.
    void for_each_tap(const auto& action) const {
        for (Index position = 0; position < vertical.get_output_size() * horizontal.get_output_size(); ++position) {
            for (Index tap = 0; tap < vertical.kernel * horizontal.kernel; ++tap) {
                const Index y = position / horizontal.get_output_size() * vertical.stride - vertical.padding +
                                tap / horizontal.kernel * vertical.dilation;
                const Index x = position % horizontal.get_output_size() * horizontal.stride - horizontal.padding +
                                tap % horizontal.kernel * horizontal.dilation;
                if (y >= 0 && y < vertical.size && x >= 0 && x < horizontal.size)
                    action(position, tap, y * horizontal.size + x);
            }
        }
    }

    std::string describe() const {
        return text(dtype, get_input_shape(), " by ", get_weight_shape(), ", stride ",
                    Shape{vertical.stride, horizontal.stride}, ", dilation ",
                    Shape{vertical.dilation, horizontal.dilation}, ", padding ",
                    Shape{vertical.padding, horizontal.padding});
    }
};

WindowCase make_random_window_case(Sampler& sampler, bool is_pooling) {
    const auto axis = [&](Index max_size) {
        WindowAxis sampled{0, 1 + sampler.sample_index(4), 1 + sampler.sample_index(3), 1 + sampler.sample_index(3) / 2,
                           0};
        sampled.padding = sampler.sample_index(is_pooling ? sampled.kernel / 2 + 1 : 4);
        sampled.size =
            std::max<Index>(1, (sampled.kernel - 1) * sampled.dilation + 1 - (is_pooling ? 0 : 2 * sampled.padding)) +
            sampler.sample_index(max_size);
        return sampled;
    };
    const auto choose = [&](std::vector<Index> values) {
        return values[static_cast<std::size_t>(sampler.sample_index(std::ssize(values)))];
    };
    const Index groups = choose({1, 1, 2, 9});
    const Index max_size = choose({2, 6, 20});
    return {choose({1, 2, 3, 7}),
            groups,
            groups > 2 ? choose({1, 3}) : choose({1, 3, 8, 13}),
            groups > 2 ? choose({1, 2}) : choose({1, 4, 7, 18}),
            axis(max_size),
            axis(max_size),
            sampler.sample_index(3) == 0 ? f64 : f32};
}

/// The value of `f`, and its gradients under `upstream`.
Tensors run_with_gradients(const auto& f, const Tensor& upstream, const auto&... inputs) {
    Tape tape;
    const Tensor result = f(inputs...);
    Tensors all = tape.gradient(sum(result * upstream), Tensors{inputs...});
    all.insert(all.begin(), result);
    return all;
}

void check_convolution(const WindowCase& c, Sampler& sampler) {
    INFO(c.describe());
    const Shape result_shape = c.get_output_shape(c.groups * c.out_channels);
    const Tensor x = sampler.uniform(c.get_input_shape(), c.dtype), w = sampler.uniform(c.get_weight_shape(), c.dtype);
    const Tensor b = sampler.uniform({c.groups * c.out_channels}, c.dtype), g = sampler.uniform(result_shape, c.dtype);
    const Numbers xs = to_vector<double>(x), ws = to_vector<double>(w), gs = to_vector<double>(g);
    Numbers y = to_vector<double>(broadcast_to(reshape(b, {-1, 1, 1}), result_shape)), dx(xs.size()), dw(ws.size());
    const Index plane = c.get_input_shape().numel(2, 4), position_count = result_shape.numel(2, 4),
                tap_count = c.get_weight_shape().numel(2, 4);
    c.for_each_tap([&](Index position, Index tap, Index element) {
        for (Index out = 0; out < c.batch * c.groups * c.out_channels; ++out) {
            for (Index in = 0; in < c.in_channels; ++in) {
                const auto x_index =
                    static_cast<std::size_t>((out / c.out_channels * c.in_channels + in) * plane + element);
                const auto w_index = static_cast<std::size_t>(
                    (out % (c.groups * c.out_channels) * c.in_channels + in) * tap_count + tap);
                const auto y_index = static_cast<std::size_t>(out * position_count + position);
                y[y_index] += xs[x_index] * ws[w_index];
                dx[x_index] += gs[y_index] * ws[w_index];
                dw[w_index] += gs[y_index] * xs[x_index];
            }
        }
    });

    const Extents stride = c.get_extents(&WindowAxis::stride), padding = c.get_extents(&WindowAxis::padding),
                  dilation = c.get_extents(&WindowAxis::dilation);
    const auto convolve = [&](Arg images, Arg weights, Arg bias) {
        return conv2d(images, weights, bias, {stride, padding, dilation, c.groups});
    };
    const Tensors actual = run_with_threads(1, [&] { return run_with_gradients(convolve, g, x, w, b); });
    const double tolerance = c.dtype == f32 ? 1e-3 : 1e-11;
    CHECK(has_values(actual[0], y, tolerance));
    CHECK(has_values(actual[1], dx, tolerance));
    CHECK(has_values(actual[2], dw, tolerance));
    CHECK(close(actual[3], sum(g, {0, 2, 3}), tolerance));
    const int thread_count = 2 + static_cast<int>(sampler.sample_index(3));
    CHECK(is_bitwise_equal(run_with_threads(thread_count, [&] { return run_with_gradients(convolve, g, x, w, b); }),
                           actual));

    // An image's results are bitwise independent of the rest of its batch.
    const Tensors last = run_with_gradients(convolve, select(g, 0, -1), select(x, 0, -1), w, b);
    CHECK(is_bitwise_equal({last[0], last[1]}, {select(actual[0], 0, -1), select(actual[1], 0, -1)}));

    const ConvTransposeOptions transpose_options{
        stride, padding, {c.vertical.get_output_padding(), c.horizontal.get_output_padding()}, c.groups, dilation};
    const Tensor offsets = sampler.uniform({c.groups * c.in_channels}, c.dtype);
    CHECK(has_values(conv_transpose2d(g, w, offsets, transpose_options) - reshape(offsets, {-1, 1, 1}), dx, tolerance));
}

TEST_CASE("conv2d and its gradients match reference loops for random geometries") {
    Sampler sampler(1);
    for (int trial = 0; trial < 150; ++trial) check_convolution(make_random_window_case(sampler, false), sampler);

    // Several sections of permutations, several channel chunks, a long kernel, and each way of splitting among threads.
    check_convolution({2, 1, 2, 3, {90, 5, 1, 1, 2}, {100, 5, 2, 1, 2}, f32}, sampler);
    check_convolution({1, 2, 70, 33, {6, 3, 1, 1, 1}, {7, 3, 1, 1, 1}, f32}, sampler);
    check_convolution({3, 2, 7, 5, {1, 1, 1, 1, 0}, {400, 101, 1, 2, 30}, f64}, sampler);
    check_convolution({1, 1, 16, 70, {30, 3, 1, 1, 1}, {30, 3, 1, 1, 1}, f32}, sampler);
    check_convolution({2, 2, 9, 3, {7, 3, 1, 2, 1}, {9, 4, 1, 1, 3}, f32}, sampler);  // few output channels
    check_convolution({9, 30, 1, 1, {9, 3, 2, 1, 1}, {21, 3, 2, 1, 1}, f32}, sampler);
    check_convolution({19, 1, 16, 16, {16, 3, 1, 1, 1}, {16, 3, 1, 1, 1}, f32}, sampler);
}

TEST_CASE("conv2d and its gradients match reference loops where sums form a tree") {
    Sampler sampler(3);
    check_convolution({1, 2, 2, 1100, {1, 1, 1, 1, 0}, {5, 2, 1, 1, 0}, f64}, sampler);       // output channels
    check_convolution({1, 2, 12, 17, {1, 1, 1, 1, 0}, {1102, 1101, 1, 1, 0}, f64}, sampler);  // input channels and taps
    check_convolution({1, 1, 2, 3, {70, 1, 1, 1, 0}, {130, 2, 1, 1, 0}, f64}, sampler);       // panels
    check_convolution({1, 9, 1, 1, {70, 1, 1, 1, 0}, {130, 2, 1, 1, 0}, f64}, sampler);       // depthwise panels
    check_convolution({1, 5, 1, 1, {1, 1, 1, 1, 0}, {610, 601, 1, 1, 3}, f64}, sampler);      // depthwise taps
}

void check_pooling(WindowCase c, Sampler& sampler) {
    for (const bool is_max_pool : {true, false}) {
        if (!is_max_pool) c.vertical.dilation = c.horizontal.dilation = 1;
        INFO(c.describe());
        const Shape result_shape = c.get_output_shape(c.groups * c.in_channels);
        const Tensor x = floor(sampler.uniform(c.get_input_shape(), c.dtype));  // with many ties
        const Tensor g = sampler.uniform(result_shape, c.dtype);
        const Numbers xs = to_vector<double>(x), gs = to_vector<double>(g);
        Numbers y(gs.size()), dx(xs.size());
        if (is_max_pool) std::ranges::fill(y, -inf);
        std::vector<std::size_t> argmax_indices(y.size());
        const auto tap_count = static_cast<double>(c.vertical.kernel * c.horizontal.kernel);
        c.for_each_tap([&](Index position, Index, Index element) {
            for (Index plane = 0; plane < result_shape.numel(0, 2); ++plane) {
                const auto x_index = static_cast<std::size_t>(plane * c.get_input_shape().numel(2, 4) + element);
                const auto y_index = static_cast<std::size_t>(plane * result_shape.numel(2, 4) + position);
                if (is_max_pool && xs[x_index] > y[y_index])
                    y[y_index] = xs[x_index], argmax_indices[y_index] = x_index;
                if (!is_max_pool) y[y_index] += xs[x_index] / tap_count, dx[x_index] += gs[y_index] / tap_count;
            }
        });
        for (std::size_t i = 0; is_max_pool && i < y.size(); ++i) dx[argmax_indices[i]] += gs[i];

        const Extents kernel = c.get_extents(&WindowAxis::kernel), stride = c.get_extents(&WindowAxis::stride),
                      padding = c.get_extents(&WindowAxis::padding);
        const auto pool = [&](Arg images) {
            return is_max_pool ? max_pool2d(images, kernel, {stride, padding, c.get_extents(&WindowAxis::dilation)})
                               : avg_pool2d(images, kernel, {stride, padding});
        };
        const Tensors actual = run_with_threads(1, [&] { return run_with_gradients(pool, g, x); });
        CHECK(has_values(actual[0], y, 1e-5));
        CHECK(has_values(actual[1], dx, 1e-5));
        CHECK(is_bitwise_equal(run_with_threads(3, [&] { return run_with_gradients(pool, g, x); }), actual));
    }
}

TEST_CASE("pooling and its gradients match reference loops for random geometries") {
    Sampler sampler(2);
    for (int trial = 0; trial < 100; ++trial) check_pooling(make_random_window_case(sampler, true), sampler);
    check_pooling({2, 1, 9, 1, {150, 3, 2, 1, 1}, {150, 3, 1, 1, 1}, f32}, sampler);
}

/// Each window's argmax is its first NaN, or else its first maximum, among the elements that are not padding.
void check_max_pool_argmax(const WindowCase& c, Sampler& sampler) {
    INFO(c.describe());
    const Shape input_shape = c.get_input_shape(), result_shape = c.get_output_shape(input_shape[1]);
    const Tensor noise = sampler.uniform(input_shape, c.dtype, 0, 1);
    const Tensor x = where(noise < 0.05, nan, where(noise < 0.15, noise, -inf));
    const Tensor g = sampler.uniform(result_shape, c.dtype), tangent = sampler.uniform(input_shape, c.dtype);
    const Numbers xs = to_vector<double>(x), gs = to_vector<double>(g), tangents = to_vector<double>(tangent);
    std::vector<std::optional<std::size_t>> argmax_indices(gs.size());
    c.for_each_tap([&](Index position, Index, Index element) {
        for (Index plane = 0; plane < result_shape.numel(0, 2); ++plane) {
            const auto x_index = static_cast<std::size_t>(plane * input_shape.numel(2, 4) + element);
            auto& argmax = argmax_indices[static_cast<std::size_t>(plane * result_shape.numel(2, 4) + position)];
            if (!argmax || (!std::isnan(xs[*argmax]) && !(xs[x_index] <= xs[*argmax]))) argmax = x_index;
        }
    });
    Numbers y(gs.size(), -inf), dx(xs.size()), selected_tangents(gs.size());
    for (std::size_t i = 0; i < y.size(); ++i) {
        if (const std::optional argmax = argmax_indices[i])
            y[i] = xs[*argmax], dx[*argmax] += gs[i], selected_tangents[i] = tangents[*argmax];
    }

    const auto pool = [&](Arg images) {
        return max_pool2d(images, c.get_extents(&WindowAxis::kernel),
                          {c.get_extents(&WindowAxis::stride), c.get_extents(&WindowAxis::padding),
                           c.get_extents(&WindowAxis::dilation)});
    };
    const auto backward = [&](Arg upstream) { return run_with_gradients(pool, upstream, x)[1]; };
    CHECK(has_values(pool(x), y, 0));
    const Tensors actual = run_with_gradients(backward, tangent, g);
    CHECK(has_values(actual[0], dx, 1e-5));
    CHECK(has_values(actual[1], selected_tangents, 1e-5));
}

TEST_CASE("padding never takes the gradient of max pooling from -inf or NaN") {
    const auto pool = [](Arg x) { return sum(max_pool1d(x, 3, {.stride = 2, .padding = 1})); };
    CHECK(has_values(grad(pool)(full({1, 1, 4}, -inf)), {1, 1, 0, 0}));
    CHECK(has_values(grad(pool)(full({1, 1, 4}, nan)), {1, 1, 0, 0}));
    Sampler sampler(4);
    for (int trial = 0; trial < 60; ++trial) check_max_pool_argmax(make_random_window_case(sampler, true), sampler);
}

TEST_CASE("a NaN or an infinity affects only the windows that contain it") {
    const Tensor x = make_tensor_from_values({1, nan, 3, 4, inf, 6, 7, 8}, {1, 8}, f32);
    CHECK(has_values(max_pool1d(x, 2), {nan, 4, inf, 8}));
    CHECK(has_values(conv1d(x, ones({1, 1, 2}), {}, {.stride = 2, .padding = 1}), {1, nan, inf, 13, 8}));
    CHECK(has_values(conv_transpose1d(narrow(x, 1, 3, 3), ones({1, 1, 1}), {}, {.stride = 2}), {4, 0, inf, 0, 6}));
}

TEST_CASE("invalid convolution and pooling arguments throw errors that name the sizes") {
    const Tensor x = zeros({2, 4, 5, 5}), w = zeros({6, 4, 3, 3});
    CHECK(throws_error([&] { conv2d(x, w, {}, {.dilation = 3}); }, "conv2d", {"(7, 7)", "(2, 4, 5, 5)"}));
    CHECK(throws_error([&] { conv2d(x, w, {}, {.groups = 2}); }, "conv2d", {"4 channels", "2 groups", "expects 8"}));
    CHECK(throws_error([&] { conv2d(x, w, {}, {.groups = 4}); }, "conv2d", {"(6, 4, 3, 3)", "4 groups"}));
    CHECK(throws_error([&] { conv2d(x, w, zeros({4})); }, "conv2d", {"(4)", "6 channels"}));
    CHECK(throws_error([&] { conv2d(x, w, {}, {.stride = {1, 0}}); }, "conv2d", {"stride", "(1, 0)"}));
    CHECK(throws_error([&] { conv2d(x, w, {}, {.padding = -1}); }, "conv2d", {"padding", "-1"}));
    CHECK(throws_error([&] { conv2d(x, w, {}, {.stride = 2, .padding = "same"}); }, "conv2d", {"same", "(2, 2)"}));
    CHECK(throws_error([&] { conv2d(x, w, {}, {.padding = "full"}); }, "padding", {"full"}));
    CHECK(throws_error([&] { conv1d(x, zeros({6, 4, 3})); }, "conv1d", {"length", "(2, 4, 5, 5)"}));
    CHECK(throws_error([&] { conv_transpose2d(x, zeros({4, 1, 3, 3}), {}, {.padding = 4}); }, "conv_transpose2d",
                       {"(4, 4)"}));
    CHECK(throws_error([&] { conv_transpose2d(x, zeros({4, 1, 3, 3}), {}, {.output_padding = 1}); }, "conv_transpose2d",
                       {"output_padding"}));
    CHECK(throws_error([&] { max_pool2d(x, 2, {.padding = 2}); }, "max_pool2d", {"half", "(2, 2)"}));
    CHECK(throws_error([&] { avg_pool2d(x, 6); }, "avg_pool2d", {"(6, 6)", "(2, 4, 5, 5)"}));
    CHECK(throws_error([&] { max_pool2d(zeros({2, 0, 5, 5}), 2); }, "max_pool2d", {"empty"}));
}

}  // namespace
}  // namespace xg::test
