// The JSON at the start of a safetensors file: {name: {"dtype", "shape", "data_offsets"}, "__metadata__": {...}}.
#pragma once

#include <xgrad/autodiff/support/error.hpp>
#include <xgrad/io/array/safetensors.hpp>

#include <utility>
#include <vector>

namespace xg::detail {

struct StoredTensor {
    std::string name;
    std::string dtype;  ///< the format's name for it, such as "F32"
    Shape shape;
    std::uint64_t begin = 0;  ///< in bytes, from the end of the header
    std::uint64_t end = 0;
};

struct SafetensorsHeader {
    /// Sorted by offset, and contiguous.
    std::vector<StoredTensor> tensors;
    io::Metadata metadata;

    std::uint64_t data_bytes() const { return tensors.empty() ? 0 : tensors.back().end; }
};

/// Throws errors whose message starts with the file's path and, optionally, a tensor's name.
class SafetensorsErrorContext {
public:
    SafetensorsErrorContext(std::string_view function_name, std::filesystem::path path)
        : function_name_(function_name), path_(std::move(path)) {}

    SafetensorsErrorContext with_tensor(const std::string& name) const;

    template <class... Parts>
    [[noreturn]] void fail(const Parts&... parts) const {
        detail::fail(function_name_, path_, ": ", tensor_prefix_, parts...);
    }

private:
    std::string_view function_name_;
    std::filesystem::path path_;
    std::string tensor_prefix_;
};

SafetensorsHeader parse_safetensors_header(const SafetensorsErrorContext& context, const std::string& text);
std::string format_safetensors_header(const SafetensorsErrorContext& context, const SafetensorsHeader& header);

/// Quotes and sanitizes a name for an error message.
std::string quote_tensor_name(const std::string& name);

}  // namespace xg::detail
