// The CRC-32 of zlib, for the checksums in safetensors files and checkpoints.
#pragma once

#include <xgrad/autodiff/ir/tensor.hpp>

#include <span>
#include <string>

namespace xg::detail {

class Crc32 {
public:
    void add_bytes(std::span<const std::byte> bytes);
    /// Adds the bytes of the elements, in row-major order.
    void add_elements(const Tensor& tensor);
    /// Adds the length of `text` in decimal, a colon, and `text`, so that adjacent fields are unambiguous.
    void add_field(std::string_view text);
    /// Eight lowercase hexadecimal digits.
    std::string to_string() const;

private:
    std::uint32_t value_ = 0;
};

}  // namespace xg::detail
