#include <xgrad/io/array/npy_metadata.hpp>
#include <xgrad/io/text/format.hpp>

#include <nlohmann/json.hpp>

#include <cmath>

namespace xg::detail {

ColumnMetadata ColumnMetadata::read(const InputFile& file, const ArrayHeader& header) {
    constexpr std::size_t max_metadata_bytes = 128 << 20;
    if (header.metadata_version > version)
        file.fail("a newer xgrad converted this file: its format version is ", header.metadata_version,
                  ", and the maximum supported is ", version);
    if (!file.is_seekable()) file.fail("a converted table must be read from a regular file, not from gzip or a pipe");
    const std::size_t start = header.data_offset + header.data_bytes();
    if (file.get_max_size() <= start) file.fail("truncated: the column metadata is missing");
    if (file.get_max_size() - start > max_metadata_bytes)
        file.fail("the column metadata exceeds ", max_metadata_bytes, " bytes");
    std::string text(file.get_max_size() - start, '\0');
    file.read_at(start, text.data(), text.size());

    ColumnMetadata metadata;
    try {
        const auto json = nlohmann::json::parse(text);
        for (const auto& column : json.at("columns"))
            metadata.columns.push_back({column.at("name"), column.at("origin"), column.at("categories")});
        json.at("has_header").get_to(metadata.has_header);
        for (const auto& [key, value] : json.get_ref<const nlohmann::json::object_t&>()) {
            if (value.is_string()) metadata.attributes.emplace_back(key, value.get<std::string>());
        }
    } catch (const nlohmann::json::exception&) {
        file.fail("the column metadata is corrupt or truncated");
    }
    if (header.shape.size() < 2 || header.fortran_order ||
        std::ssize(metadata.columns) != header.shape.without_axis(0).numel())
        file.fail("the column metadata does not match the shape ", header.shape);
    return metadata;
}

std::string ColumnMetadata::to_json() const {
    nlohmann::json json{{"has_header", has_header}};
    for (const auto& [key, value] : attributes) json[key] = value;
    for (const auto& [name, origin, categories] : columns)
        json["columns"].push_back({{"name", name}, {"origin", origin}, {"categories", categories}});
    return json.dump();
}

std::string_view ColumnMetadata::get_attribute(std::string_view key) const {
    for (const auto& [name, value] : attributes) {
        if (name == key) return value;
    }
    return {};
}

std::optional<std::string> get_category_index_error(double element, std::size_t category_count) {
    if (std::isnan(element) ||
        (element >= 0 && element < static_cast<double>(category_count) && element == std::floor(element)))
        return std::nullopt;
    return format_text("{} is not a valid index into the column's {} categories", element, category_count);
}

}  // namespace xg::detail
