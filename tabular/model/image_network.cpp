#include <xgrad/autodiff/ops/elementwise.hpp>
#include <xgrad/autodiff/ops/random.hpp>
#include <xgrad/autodiff/support/error.hpp>
#include <xgrad/nn/convolution.hpp>
#include <xgrad/nn/dropout.hpp>
#include <xgrad/nn/flatten.hpp>
#include <xgrad/nn/linear.hpp>
#include <xgrad/tabular/model/image_network.hpp>

#include <algorithm>
#include <utility>

namespace xg::detail {
namespace {

/// With stride 2 and padding 1, this kernel size halves a side, rounding up, and the transposed convolution restores
/// the side exactly.
Extents get_kernel_size(const ImageSize& size) { return {4 - size.height % 2, 4 - size.width % 2}; }

/// Applies Kaiming uniform initialization, with the ReLU gain for a hidden layer.
template <class Layer>
Layer init_kaiming(Layer layer, double fan_in, bool is_hidden = true) {
    const double bound = std::sqrt((is_hidden ? 6 : 3) / fan_in);
    layer.weight.assign((2 * rand(layer.weight.shape()) - 1) * bound);
    layer.bias.assign(0);
    return layer;
}

double count_taps(Extents kernel) { return static_cast<double>(kernel.height * kernel.width); }

nn::Conv2d make_downsampling_conv(const ImageSize& input, const ImageSize& output) {
    return init_kaiming(
        nn::Conv2d(input.channels, output.channels, get_kernel_size(input), {.stride = 2, .padding = 1}),
        static_cast<double>(input.channels) * count_taps(get_kernel_size(input)));
}

nn::ConvTranspose2d make_upsampling_conv(const ImageSize& input, const ImageSize& output, bool is_hidden) {
    // With stride 2, a quarter of the kernel's taps contribute to each output pixel.
    return init_kaiming(
        nn::ConvTranspose2d(input.channels, output.channels, get_kernel_size(output), {.stride = 2, .padding = 1}),
        static_cast<double>(input.channels) * count_taps(get_kernel_size(output)) / 4, is_hidden);
}

nn::Linear make_linear(Index input, Index output, bool is_hidden) {
    return init_kaiming(nn::Linear(input, output), static_cast<double>(input), is_hidden);
}

}  // namespace

bool has_channels_last(const Shape& shape) { return shape.size() == 3 && shape[2] <= std::max<Index>(shape[0], 4); }

ImageSize ImageSize::from_schema(const train::Schema& schema) {
    const Shape& shape = schema.row_shape;
    if (shape.size() != 2 && shape.size() != 3) {
        fail("train",
             "conv requires images: an npy or IDX array with rows of shape (h, w), (h, w, c) or (c, h, w), and no "
             "excluded column; the rows have shape ",
             shape);
    }
    for (const train::Column& column : schema.columns) {
        if (column.kind == train::Column::Kind::number) continue;
        constexpr std::string_view requirement = "conv requires every pixel to be a numeric column, but column ";
        if (column.kind == train::Column::Kind::category) fail("train", requirement, column.name, " is categorical");
        fail("train", requirement, column.name, " is constant", OptionHint{"scaling", "Scaling::shared"});
    }
    if (shape.size() == 2) return {1, shape[0], shape[1]};
    return has_channels_last(shape) ? ImageSize{shape[2], shape[0], shape[1]} : ImageSize{shape[0], shape[1], shape[2]};
}

ImageLayers::ImageLayers(const train::Schema& schema, const std::vector<Index>& channels)
    : sizes_{ImageSize::from_schema(schema)}, has_channels_last_(has_channels_last(schema.row_shape)) {
    for (const Index channel_count : channels) sizes_.push_back(sizes_.back().downsample(channel_count));
}

double ImageLayers::count_weights() const {
    double count = 0;
    for (std::size_t i = 1; i < sizes_.size(); ++i) {
        const auto in_channels = static_cast<double>(sizes_[i - 1].channels);
        const auto out_channels = static_cast<double>(sizes_[i].channels);
        count +=
            2 * in_channels * out_channels * count_taps(get_kernel_size(sizes_[i - 1])) + in_channels + out_channels;
    }
    return count;
}

nn::Autoencoder ImageLayers::make_autoencoder(const std::vector<Index>& widths, nn::AutoencoderOptions options) const {
    const auto activation = std::exchange(options.activation, {});
    const double dropout = std::exchange(options.dropout, 0);
    const auto append_activation = [&](nn::Sequential& layers) {
        nn::Sequential block;
        layers.append(dropout > 0 ? nn::AnyLayer(std::move(block.append(activation).append(nn::Dropout(dropout))))
                                  : activation);
    };
    const auto get_chw_shape = [](const ImageSize& size) { return Shape{size.channels, size.height, size.width}; };
    const ImageSize& image = sizes_.front();

    nn::Sequential encoder;
    encoder.append(
        nn::Unflatten(1, has_channels_last_ ? Shape{image.height, image.width, image.channels} : get_chw_shape(image)));
    encoder.append([is_channels_last = has_channels_last_](const Tensor& x) {
        return is_channels_last ? permute(x, {0, 3, 1, 2}) : x;
    });
    for (std::size_t i = 1; i < sizes_.size(); ++i)
        append_activation(encoder.append(make_downsampling_conv(sizes_[i - 1], sizes_[i])));
    encoder.append(nn::Flatten());
    const std::size_t latent_index = widths.size() - 1;
    for (std::size_t i = 1; i < latent_index; ++i)
        append_activation(encoder.append(make_linear(widths[i - 1], widths[i], true)));
    encoder.append(make_linear(widths[latent_index - 1], widths[latent_index] * (options.variational ? 2 : 1), false));

    nn::Sequential decoder;
    for (std::size_t i = latent_index; i > 0; --i)
        append_activation(decoder.append(make_linear(widths[i], widths[i - 1], true)));
    decoder.append(nn::Unflatten(1, get_chw_shape(sizes_.back())));
    for (std::size_t i = sizes_.size() - 1; i > 1; --i)
        append_activation(decoder.append(make_upsampling_conv(sizes_[i], sizes_[i - 1], true)));
    decoder.append(make_upsampling_conv(sizes_[1], image, false));
    decoder.append([is_channels_last = has_channels_last_](const Tensor& x) {
        return is_channels_last ? permute(x, {0, 2, 3, 1}) : x;
    });
    decoder.append(nn::Flatten());
    return {std::move(encoder), std::move(decoder), std::move(options)};
}

}  // namespace xg::detail
