#pragma once

#include <xgrad/autodiff/ir/tensor.hpp>

#include <filesystem>
#include <optional>

namespace xg::io {

/// Reads a plain or gzipped file from `numpy.save`. By default, integers give i64, floats of up to 32 bits give f32,
/// and wider floats give f64.
Tensor read_npy(const std::filesystem::path& path, std::optional<DType> dtype = std::nullopt);

/// Atomically writes a file for `numpy.load`. A view is saved as its values.
void write_npy(const std::filesystem::path& path, const Tensor& tensor);

}  // namespace xg::io
