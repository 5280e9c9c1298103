// Named tensors in the safetensors format, which PyTorch and other libraries also read and write.
#pragma once

#include <xgrad/autodiff/ir/state.hpp>

#include <filesystem>

namespace xg::io {

/// String key-value pairs stored with the tensors.
using Metadata = std::map<std::string, std::string>;

/// The size limit of the JSON header, as in the reference implementation.
inline constexpr std::uint64_t max_header_bytes = 100'000'000;

/// Writes the tensors' values atomically: a crash or an error leaves the old file intact. Names and metadata must be
/// UTF-8. The metadata key "xgrad_checksum" is set to a checksum of the tensors and the other metadata.
void save(const std::filesystem::path& path, const State& state, const Metadata& metadata = {});

/// Reads all tensors. Narrower floats are widened to f32 and all integer types to i64, exactly. The header is validated
/// against the file's size before any tensor is allocated, and the checksum is verified if the file has one.
State load(const std::filesystem::path& path);

/// Reads only the metadata, without the checksum entry. It validates the header as `load` does.
Metadata load_metadata(const std::filesystem::path& path);

}  // namespace xg::io
