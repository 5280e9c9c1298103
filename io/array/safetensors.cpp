// A safetensors file is the header's size in 8 bytes, the header, and the tensors' elements in row-major order.
#include <xgrad/autodiff/ops/host.hpp>
#include <xgrad/autodiff/support/error.hpp>
#include <xgrad/io/array/array_element.hpp>
#include <xgrad/io/array/checksum.hpp>
#include <xgrad/io/array/safetensors.hpp>
#include <xgrad/io/array/safetensors_header.hpp>
#include <xgrad/io/file/atomic_file.hpp>

#include <cerrno>
#include <cstring>
#include <fstream>
#include <optional>
#include <utility>

namespace xg::io {
namespace {

using detail::Crc32;
using detail::quote_tensor_name;
using detail::SafetensorsErrorContext;
using detail::StoredElement;
using detail::StoredTensor;

/// The format's dtypes, except complex and sub-byte types.
constexpr std::pair<std::string_view, StoredElement> safetensors_dtypes[] = {
    {"F64", {StoredElement::ieee_float, 8}},       {"F32", {StoredElement::ieee_float, 4}},
    {"F16", {StoredElement::ieee_float, 2}},       {"BF16", {StoredElement::bfloat, 2}},
    {"F8_E4M3", {StoredElement::e4m3, 1}},         {"F8_E5M2", {StoredElement::e5m2, 1}},
    {"F8_E8M0", {StoredElement::e8m0, 1}},         {"I64", {StoredElement::signed_integer, 8}},
    {"I32", {StoredElement::signed_integer, 4}},   {"I16", {StoredElement::signed_integer, 2}},
    {"I8", {StoredElement::signed_integer, 1}},    {"U64", {StoredElement::unsigned_integer, 8}},
    {"U32", {StoredElement::unsigned_integer, 4}}, {"U16", {StoredElement::unsigned_integer, 2}},
    {"U8", {StoredElement::unsigned_integer, 1}},  {"BOOL", {StoredElement::bool8, 1}},
};

constexpr const char* checksum_key = "xgrad_checksum";

/// Combines `metadata` and each tensor's name, dtype, shape and checksum, in the order of their names. So the result is
/// independent of the file's layout, which another writer may change.
std::string compute_file_checksum(const Metadata& metadata, const std::vector<StoredTensor>& tensors,
                                  const std::vector<Crc32>& tensor_checksums) {
    Metadata descriptions;
    for (std::size_t i = 0; i < tensors.size(); ++i) {
        std::string& description = descriptions[tensors[i].name] = tensors[i].dtype;
        for (const Index size : tensors[i].shape) description += ' ' + std::to_string(size);
        description += ' ' + tensor_checksums[i].to_string();
    }
    Crc32 checksum;
    for (const Metadata* section : {&metadata, &std::as_const(descriptions)}) {
        for (const auto& [name, value] : *section) {
            checksum.add_field(name);
            checksum.add_field(value);
        }
    }
    return "crc32:" + checksum.to_string();
}

/// Opens a file and validates its header against its size. It does not use `InputFile`, because the first two bytes of
/// the header size can equal gzip's magic number.
class SafetensorsReader {
public:
    SafetensorsReader(std::string_view function_name, const std::filesystem::path& path)
        : context_(function_name, path) {
        const std::uint64_t remaining_bytes = open(path);
        std::uint64_t header_bytes = 0;
        read(std::span(&header_bytes, 1));
        if (header_bytes > max_header_bytes) {
            if (std::memcmp(&header_bytes, "PK\3\4", 4) == 0) {
                fail("not a safetensors file but a zip archive, such as PyTorch's .pt and .pth files; ",
                     "convert it with safetensors.torch.save_file");
            }
            fail("not a safetensors file: the header size is ", header_bytes, " bytes, and the limit is ",
                 max_header_bytes);
        }
        if (header_bytes > remaining_bytes)
            fail("truncated: the file ends inside its header of ", header_bytes, " bytes");
        std::string text(header_bytes, ' ');
        read(std::span(text));
        header_ = detail::parse_safetensors_header(context_, text);
        check_sizes(remaining_bytes - header_bytes);
        if (auto entry = header_.metadata.extract(checksum_key)) expected_checksum_ = std::move(entry.mapped());
    }

    const Metadata& metadata() const { return header_.metadata; }

    State read_tensors() {
        State state;
        for (const StoredTensor& stored : header_.tensors) {
            tensor_checksums_.emplace_back();
            state[stored.name] = read_tensor(stored);
        }
        verify_checksum();
        return state;
    }

private:
    void verify_checksum() const {
        if (!expected_checksum_) return;
        const std::string actual = compute_file_checksum(header_.metadata, header_.tensors, tensor_checksums_);
        if (actual == *expected_checksum_) return;
        fail("the file is corrupt: its checksum is ", quote_tensor_name(actual), ", but its metadata has ",
             quote_tensor_name(*expected_checksum_), "; a program that edits the file must remove the key ",
             checksum_key);
    }

    StoredElement get_element_type(const StoredTensor& stored) const {
        for (const auto& [name, element] : safetensors_dtypes) {
            if (name == stored.dtype) return element;
        }
        fail("tensor ", quote_tensor_name(stored.name), " has the unsupported dtype ", quote_tensor_name(stored.dtype));
    }

    /// Returns the number of bytes after the 8-byte header size.
    std::uint64_t open(const std::filesystem::path& path) {
        std::error_code error;
        if (!std::filesystem::is_regular_file(path, error)) fail(error ? error.message() : "not a regular file");
        // Take the size from the open stream, because a concurrent save may replace the path.
        file_.open(path, std::ios::binary | std::ios::ate);
        if (!file_) fail(std::generic_category().message(errno));
        const auto size = static_cast<std::uint64_t>(file_.tellg());
        file_.seekg(0);
        if (size < sizeof(std::uint64_t)) fail("truncated: the file has only ", size, " bytes");
        return size - sizeof(std::uint64_t);
    }

    void check_sizes(std::uint64_t actual_bytes) const {
        for (const StoredTensor& stored : header_.tensors) {
            const std::uint64_t required_bytes =
                static_cast<std::uint64_t>(stored.shape.numel()) * get_element_type(stored).size;
            if (stored.end - stored.begin == required_bytes) continue;
            fail("tensor ", quote_tensor_name(stored.name), " has ", stored.end - stored.begin, " bytes, but ",
                 stored.dtype, " of shape ", stored.shape, " takes ", required_bytes);
        }
        const std::uint64_t expected_bytes = header_.data_bytes();
        if (actual_bytes < expected_bytes)
            fail("truncated: the file ends after ", actual_bytes, " of the ", expected_bytes, " bytes of its tensors");
        if (actual_bytes > expected_bytes)
            fail("the file has ", actual_bytes - expected_bytes, " bytes after its last tensor");
    }

    template <class T>
    void read(std::span<T> out) {
        file_.read(reinterpret_cast<char*>(out.data()), static_cast<std::streamsize>(out.size_bytes()));
        if (!file_)
            fail(file_.eof() ? "the file was truncated during the read" : std::generic_category().message(errno));
    }

    /// Reads the current tensor's bytes, in chunks that are still in the cache when they are added to its checksum.
    void read_data(std::span<std::byte> out) {
        if (!expected_checksum_) return read(out);
        constexpr std::size_t chunk_bytes = 256 << 10;
        for (std::size_t offset = 0; offset < out.size(); offset += chunk_bytes) {
            const std::span chunk = out.subspan(offset, std::min(chunk_bytes, out.size() - offset));
            read(chunk);
            tensor_checksums_.back().add_bytes(chunk);
        }
    }

    Tensor read_tensor(const StoredTensor& stored) {
        return visit_element_type(get_element_type(stored).dtype(), [&]<class T>(T) {
            return generate<T>(stored.shape, [&](std::span<T> out) { read_elements(stored, out); });
        });
    }

    template <Element T>
    void read_elements(const StoredTensor& stored, std::span<T> out) {
        const StoredElement element = get_element_type(stored);
        if (element.has_same_representation(dtype_of<T>)) return read_data(std::as_writable_bytes(out));
        std::vector<unsigned char> bytes(stored.end - stored.begin);
        read_data(std::as_writable_bytes(std::span(bytes)));
        detail::convert_elements(element, bytes.data(), out);
        if constexpr (std::same_as<T, Index>) {
            if (const auto overflow = detail::find_i64_overflow(element, out)) {
                fail("tensor ", quote_tensor_name(stored.name), " has the value ", *overflow, ", which overflows i64");
            }
        }
    }

    template <class... Parts>
    [[noreturn]] void fail(const Parts&... parts) const {
        context_.fail(parts...);
    }

    SafetensorsErrorContext context_;
    std::ifstream file_;
    detail::SafetensorsHeader header_;  // its metadata excludes the checksum
    std::optional<std::string> expected_checksum_;
    std::vector<Crc32> tensor_checksums_;
};

std::string get_dtype_name(DType dtype) {
    if (dtype == boolean) return "BOOL";
    return (is_floating(dtype) ? "F" : "I") + std::to_string(8 * get_dtype_size(dtype));
}

/// Orders tensors by decreasing element size, so that each is aligned for readers that memory-map the file.
std::vector<StoredTensor> compute_tensor_layout(const SafetensorsErrorContext& context, const State& state) {
    std::vector<StoredTensor> tensors;
    std::uint64_t end = 0;
    for (const DType dtype : {f64, i64, f32, boolean}) {
        for (const auto& [name, values] : state) {
            if (!values.defined()) context.fail("tensor ", quote_tensor_name(name), " is undefined");
            if (values.dtype() != dtype) continue;
            const std::uint64_t begin = end;
            end += static_cast<std::uint64_t>(values.numel() * get_dtype_size(dtype));
            tensors.push_back({name, get_dtype_name(dtype), values.shape(), begin, end});
        }
    }
    return tensors;
}

template <class T>
std::string_view view_as_bytes(const T* first, std::size_t count) {
    return {reinterpret_cast<const char*>(first), count * sizeof(T)};
}

}  // namespace

void save(const std::filesystem::path& path, const State& state, const Metadata& metadata) {
    const SafetensorsErrorContext context("save", path);
    detail::SafetensorsHeader header{compute_tensor_layout(context, state), metadata};
    // A separate pass, because the header comes first and a stream cannot be rewound.
    std::vector<Crc32> tensor_checksums;
    for (const StoredTensor& stored : header.tensors)
        tensor_checksums.emplace_back().add_elements(state.at(stored.name));
    header.metadata.erase(checksum_key);
    header.metadata.emplace(checksum_key, compute_file_checksum(header.metadata, header.tensors, tensor_checksums));
    std::string text = detail::format_safetensors_header(context, header);
    const std::uint64_t header_bytes = (text.size() + 7) / 8 * 8;
    if (header_bytes > max_header_bytes) {
        context.fail("the header would take ", header_bytes, " bytes, and the limit is ", max_header_bytes);
    }
    text.resize(header_bytes, ' ');

    AtomicFile file(path, "save");
    file.write(view_as_bytes(&header_bytes, 1));
    file.write(text);
    for (const StoredTensor& stored : header.tensors) {
        const Tensor& values = state.at(stored.name);
        visit_element_type(values.dtype(), [&]<class T>(T) {
            const Elements<T> elements(values);
            file.write(view_as_bytes(elements.data(), elements.size()));
        });
    }
    file.commit();
}

State load(const std::filesystem::path& path) { return SafetensorsReader("load", path).read_tensors(); }

Metadata load_metadata(const std::filesystem::path& path) {
    return SafetensorsReader("load_metadata", path).metadata();
}

}  // namespace xg::io
