#include <xgrad/autodiff/ops/host.hpp>
#include <xgrad/io/array/checksum.hpp>
#include <xgrad/io/text/format.hpp>

#include <zlib.h>

namespace xg::detail {

void Crc32::add_bytes(std::span<const std::byte> bytes) {
    if (bytes.empty()) return;  // zlib resets the checksum for a null pointer
    value_ = static_cast<std::uint32_t>(crc32_z(value_, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()));
}

void Crc32::add_elements(const Tensor& tensor) {
    visit_element_type(tensor.dtype(), [&]<class T>(T) {
        const Elements<T> elements(tensor);
        add_bytes(std::as_bytes(std::span(elements.data(), elements.size())));
    });
}

void Crc32::add_field(std::string_view text) {
    const std::string prefix = std::to_string(text.size()) + ':';
    add_bytes(std::as_bytes(std::span(prefix)));
    add_bytes(std::as_bytes(std::span(text)));
}

std::string Crc32::to_string() const { return format_text("{:08x}", value_); }

}  // namespace xg::detail
