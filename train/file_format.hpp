// The safetensors file formats that training writes, and their versions. docs/tables.md explains how to add a version.
#pragma once

#include <xgrad/io/array/safetensors.hpp>

#include <optional>

namespace xg::detail {

struct FileFormat {
    /// Returns `metadata` with this format's version entry added.
    io::Metadata add_version(io::Metadata metadata) const;
    /// Returns the reason that a file with `metadata` is not readable in this format, such as "is not a checkpoint". It
    /// checks only the version entry, since everything else may differ in a newer version.
    std::optional<std::string> get_validation_error(const io::Metadata& metadata) const;

    const char* key;  ///< the metadata key of the version
    const char* kind;
    int version;  ///< the version that is written; versions 1 to `version` are read
};

inline constexpr FileFormat model_format{"xgrad_model", "a model of a table", 1};
inline constexpr FileFormat checkpoint_format{"xgrad_checkpoint", "a checkpoint", 2};

}  // namespace xg::detail
