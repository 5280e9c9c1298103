#pragma once

#include <xgrad/autodiff/ir/tensor.hpp>

#include <filesystem>
#include <string>

namespace xg::io {

/// Atomically writes a grayscale image, (height, width) or (1, height, width), or an RGB image, (3, height, width).
/// Black is 0 and white is 1. Values outside [0, 1] are clamped, and NaN is an error.
void write_png(const std::filesystem::path& path, const Tensor& image);
/// Returns the bytes that `write_png` would write.
std::string to_png(const Tensor& image);

}  // namespace xg::io
