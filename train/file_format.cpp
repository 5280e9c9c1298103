#include <xgrad/io/text/format.hpp>
#include <xgrad/io/text/utf8.hpp>
#include <xgrad/train/file_format.hpp>

namespace xg::detail {

io::Metadata FileFormat::add_version(io::Metadata metadata) const {
    metadata[key] = std::to_string(version);
    return metadata;
}

std::optional<std::string> FileFormat::get_validation_error(const io::Metadata& metadata) const {
    const auto entry = metadata.find(key);
    if (entry == metadata.end()) return format_text("is not {}", kind);
    for (int supported_version = 1; supported_version <= version; ++supported_version) {
        if (entry->second == std::to_string(supported_version)) return {};
    }
    return format_text("is {} in format version {}, but the newest that this xgrad reads is {}", kind,
                       sanitize_name(entry->second), version);
}

}  // namespace xg::detail
