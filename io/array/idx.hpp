#pragma once

#include <xgrad/autodiff/ir/tensor.hpp>

#include <filesystem>
#include <optional>

namespace xg::io {

/// Reads a plain or gzipped IDX file (MNIST's format). By default, integers give i64 and floats keep their width.
/// Values are not scaled: `read_idx(path, xg::f32) / 255` gives pixels in [0, 1].
Tensor read_idx(const std::filesystem::path& path, std::optional<DType> dtype = std::nullopt);

}  // namespace xg::io
