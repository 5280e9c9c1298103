// Source text that cmake/EmbedKernels.cmake embeds in the library, for NVRTC.
#pragma once

#include <span>
#include <string_view>

namespace xg::detail::cuda {

struct EmbeddedHeader {
    const char* name;
    const char* source;
};

/// The files of kernels/, and "formulas.cuh", which has the primitives' structs without their host functions.
extern const std::span<const EmbeddedHeader> embedded_headers;

/// The name of each primitive's struct, indexed by `Op`.
extern const std::span<const std::string_view> primitive_struct_names;

}  // namespace xg::detail::cuda
