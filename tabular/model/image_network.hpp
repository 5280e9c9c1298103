// The convolutional autoencoder: strided convolutions and dense layers, mirrored by transposed convolutions.
#pragma once

#include <xgrad/nn/autoencoder.hpp>
#include <xgrad/tabular/schema/schema.hpp>

namespace xg::detail {

/// The dimensions of an image or a feature map.
struct ImageSize {
    /// Throws unless the schema's rows are images whose pixels are all numeric columns.
    static ImageSize from_schema(const train::Schema& schema);

    Index numel() const { return channels * height * width; }
    /// Returns the output size of a stride-2 convolution.
    ImageSize downsample(Index new_channels) const { return {new_channels, (height + 1) / 2, (width + 1) / 2}; }

    Index channels;
    Index height;
    Index width;
};

/// Whether `shape` is (h, w, c) and not (c, h, w): its last axis has at most 4 elements, or no more than its first.
bool has_channels_last(const Shape& shape);

/// The convolutions around an autoencoder's dense layers.
class ImageLayers {
public:
    ImageLayers(const train::Schema& schema, const std::vector<Index>& channels);

    /// Returns the flattened size of the last convolution's output.
    Index get_flattened_size() const { return sizes_.back().numel(); }
    double count_weights() const;
    /// The autoencoder takes and returns flattened rows. `widths` are the dense layers' widths, from
    /// `get_flattened_size()` to the latent size.
    nn::Autoencoder make_autoencoder(const std::vector<Index>& widths, nn::AutoencoderOptions options) const;

private:
    std::vector<ImageSize> sizes_;  ///< the input's size, then each convolution's output size
    bool has_channels_last_;
};

}  // namespace xg::detail
