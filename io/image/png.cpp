#include <xgrad/autodiff/backward/tape.hpp>
#include <xgrad/autodiff/ops/host.hpp>
#include <xgrad/autodiff/ops/reduce.hpp>
#include <xgrad/autodiff/ops/shape.hpp>
#include <xgrad/autodiff/support/error.hpp>
#include <xgrad/io/file/atomic_file.hpp>
#include <xgrad/io/image/png.hpp>

#include <png.h>

namespace xg::io {

std::string to_png(const Tensor& image) {
    const Pause pause;
    const bool is_rgb = image.dim() == 3 && image.size(0) == 3;
    const bool is_grayscale = image.dim() == 2 || (image.dim() == 3 && image.size(0) == 1);
    if (!(is_rgb || is_grayscale) || image.numel() == 0) {
        detail::fail("write_png", "image must have shape (height, width) or (1 or 3, height, width), not ",
                     image.shape());
    }
    if (std::max(image.size(-1), image.size(-2)) > PNG_USER_WIDTH_MAX) {
        detail::fail("write_png", "image of shape ", image.shape(), " has a side over ", PNG_USER_WIDTH_MAX, " pixels");
    }
    const Tensor levels = clamp(image.to(f32), 0, 1) * 255 + 0.5;
    if (any(isnan(levels))) detail::fail("write_png", "image contains NaN");
    const auto pixels = to_vector<std::uint8_t>(is_rgb ? permute(levels, {1, 2, 0}) : levels);

    png_image png{};
    png.version = PNG_IMAGE_VERSION;
    png.width = static_cast<png_uint_32>(image.size(-1));
    png.height = static_cast<png_uint_32>(image.size(-2));
    png.format = is_rgb ? PNG_FORMAT_RGB : PNG_FORMAT_GRAY;
    png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(png);
    std::string encoded(size, '\0');
    if (png_image_write_to_memory(&png, encoded.data(), &size, 0, pixels.data(), 0, nullptr) == 0) {
        detail::fail("write_png", "cannot encode the image: ", png.message);
    }
    encoded.resize(size);
    return encoded;
}

void write_png(const std::filesystem::path& path, const Tensor& image) {
    const std::string encoded = to_png(image);
    AtomicFile file(path, "write_png");
    file.write(encoded);
    file.commit();
}

}  // namespace xg::io
