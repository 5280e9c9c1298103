#include <xgrad/io/array/array_file.hpp>
#include <xgrad/io/array/npy_header.hpp>
#include <xgrad/io/text/format.hpp>
#include <xgrad/io/text/utf8.hpp>

#include <algorithm>
#include <array>
#include <charconv>

namespace xg::detail {
namespace {

constexpr std::string_view npy_magic = "\x93NUMPY";
/// The limit of format version 1. A numeric array needs about 200 bytes.
constexpr Index max_npy_header_bytes = 65'535;

/// Type strings that `numpy.dtype` accepts besides the codes that `numpy.save` writes: single letters, optionally after
/// a byte order, and names. Sizes are those of 64-bit Linux.
constexpr std::pair<std::string_view, std::string_view> npy_type_aliases[] = {
    {"?", "b1"},     {"bool", "b1"},    {"b", "i1"},           {"int8", "i1"},   {"B", "u1"},       {"uint8", "u1"},
    {"h", "i2"},     {"int16", "i2"},   {"H", "u2"},           {"uint16", "u2"}, {"i", "i4"},       {"int32", "i4"},
    {"I", "u4"},     {"uint32", "u4"},  {"l", "i8"},           {"q", "i8"},      {"int64", "i8"},   {"int", "i8"},
    {"L", "u8"},     {"Q", "u8"},       {"uint64", "u8"},      {"e", "f2"},      {"float16", "f2"}, {"half", "f2"},
    {"f", "f4"},     {"float32", "f4"}, {"single", "f4"},      {"d", "f8"},      {"float64", "f8"}, {"double", "f8"},
    {"float", "f8"}, {"g", "f16"},      {"longdouble", "f16"},
};

constexpr std::string_view metadata_comment = "# xgrad_table";

class NpyHeaderParser {
public:
    NpyHeaderParser(const InputFile& file, std::string_view text) : file_(file), rest_(text) {}

    ArrayHeader parse() {
        std::optional<StoredElement> element;
        std::optional<bool> fortran_order;
        std::optional<Shape> shape;
        parse_list("{", "}", [&] {
            const std::string_view key = parse_string();
            expect(":");
            if (key == "descr" && !element) {
                element = parse_element_type();
            } else if (key == "fortran_order" && !fortran_order) {
                fortran_order = parse_bool();
            } else if (key == "shape" && !shape) {
                shape = parse_shape();
            } else {
                fail_corrupt("the key " + quote_name(key) + " is unknown or repeated");
            }
        });
        int metadata_version = 0;
        if (consume(metadata_comment)) {
            skip_spaces();
            const char* const end = std::from_chars(rest_.data(), rest_.data() + rest_.size(), metadata_version).ptr;
            rest_.remove_prefix(static_cast<std::size_t>(end - rest_.data()));
            if (metadata_version < 1) fail_corrupt("the xgrad_table comment has no version");
        }
        skip_spaces();
        if (!rest_.empty()) fail_corrupt("text follows the dictionary");
        if (!element || !fortran_order || !shape) fail_corrupt("descr, fortran_order or shape is missing");
        return {*element, *shape, *fortran_order && shape->size() > 1, 0, metadata_version};
    }

private:
    /// Parses a byte order, a kind and a size, such as <f4.
    StoredElement parse_element_type() {
        if (consume("[")) file_.fail("the file contains a structured array; save a plain array of numbers");
        std::string_view code = parse_string();
        const bool big_endian = code.starts_with('>');
        if (code.find_first_of("<>|=") == 0) code.remove_prefix(1);
        if (code.empty()) fail_corrupt("descr is empty");
        for (const auto& [alias, canonical_code] : npy_type_aliases) {
            if (code == alias) code = canonical_code;
        }
        reject_non_numeric_kind(code[0]);

        constexpr std::array kinds{StoredElement::bool8, StoredElement::signed_integer, StoredElement::unsigned_integer,
                                   StoredElement::ieee_float};
        const std::size_t kind = std::string_view("biuf").find(code[0]);
        StoredElement element{.size = 0, .big_endian = big_endian};
        if (kind < kinds.size()) element.kind = kinds[kind];
        const char* end = code.data() + code.size();
        if (kind >= kinds.size() || std::from_chars(code.data() + 1, end, element.size).ptr != end ||
            !element.is_supported()) {
            file_.fail("unknown element type ", quote_name(code));
        }
        return element;
    }

    void reject_non_numeric_kind(char kind) const {
        const auto reject = [&](std::string_view kinds, std::string_view description) {
            if (kinds.contains(kind))
                file_.fail("the file contains ", description, "; save a plain array of real numbers");
        };
        reject("cFDG", "complex numbers");
        reject("SU", "strings");
        reject("O", "Python objects");
        reject("Mm", "dates or durations");
        reject("V", "raw records");
    }

    bool parse_bool() {
        if (consume("True")) return true;
        expect("False");
        return false;
    }

    Shape parse_shape() {
        std::vector<Index> sizes;
        parse_list("(", ")", [&] {
            Index size = 0;
            const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), size);
            if (error != std::errc() || size < 0) fail_corrupt("a size is not an integer from 0 to 2^63 - 1");
            rest_.remove_prefix(static_cast<std::size_t>(end - rest_.data()));
            consume("L");  // Python 2 wrote 3L
            sizes.push_back(size);
        });
        return make_checked_shape(file_, sizes);
    }

    /// Parses comma-separated items, with an optional trailing comma.
    template <class ParseItem>
    void parse_list(std::string_view open, std::string_view close, ParseItem parse_item) {
        expect(open);
        while (!consume(close)) {
            parse_item();
            if (!consume(",")) return expect(close);
        }
    }

    std::string_view parse_string() {
        consume("u");  // Python 2 wrote u'<f4'
        const char quote = consume("\"") ? '"' : '\'';
        if (quote == '\'') expect("'");
        const std::size_t end = rest_.find(quote);
        if (end == rest_.npos) fail_corrupt("a quote is not closed");
        const std::string_view text = rest_.substr(0, end);
        rest_.remove_prefix(end + 1);
        return text;
    }

    void skip_spaces() { rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size())); }

    bool consume(std::string_view token) {
        skip_spaces();
        if (!rest_.starts_with(token)) return false;
        rest_.remove_prefix(token.size());
        return true;
    }

    void expect(std::string_view token) {
        if (!consume(token)) fail_corrupt(format_text("{:?} is missing", token));
    }

    [[noreturn]] void fail_corrupt(std::string_view cause) const { file_.fail("the npy header is corrupt: ", cause); }

    const InputFile& file_;
    std::string_view rest_;
};

}  // namespace

ArrayHeader read_npy_header(InputFile& file) {
    const std::string_view magic = file.peek(npy_magic.size());
    if (magic.starts_with("PK")) file.fail("the file is a zip archive, such as .npz; unzip it and read one array");
    if (!npy_magic.starts_with(magic)) file.fail("not an npy file: the magic string \\x93NUMPY is missing");
    const auto start = file.read(npy_magic.size() + 2, "its header");
    const int major = start[6];
    const int minor = start[7];
    if (major < 1 || major > 3 || minor != 0) file.fail("unknown npy version ", major, '.', minor);

    const auto stored_size = file.read(major == 1 ? 2 : 4, "its header's size");
    Index size = 0;
    convert_elements({StoredElement::unsigned_integer, stored_size.size()}, stored_size.data(), std::span(&size, 1));
    if (size > max_npy_header_bytes) {
        file.fail("the header size is ", size, " bytes, and the limit is ", max_npy_header_bytes);
    }
    const auto text = file.read(static_cast<std::size_t>(size), "its header");
    ArrayHeader header = NpyHeaderParser(file, {reinterpret_cast<const char*>(text.data()), text.size()}).parse();
    header.data_offset = start.size() + stored_size.size() + text.size();
    return header;
}

std::string format_npy_header(DType dtype, const Shape& shape, int metadata_version) {
    const std::string code =
        dtype == boolean ? "|b1" : format_text("<{}{}", dtype == i64 ? 'i' : 'f', get_dtype_size(dtype));
    std::string text = format_text("{{'descr': '{}', 'fortran_order': False, 'shape': ({}{}), }}", code,
                                   join_values(shape, ", "), shape.size() == 1 ? "," : "");
    if (metadata_version > 0) text += format_text(" {} {}", metadata_comment, metadata_version);
    // Pad as NumPy does: reserve 21 digits for the first size, and align the elements to 64 bytes.
    if (!shape.empty()) text.append(21 - std::to_string(shape[0]).size(), ' ');
    constexpr std::size_t prefix_size = npy_magic.size() + 4;
    text.append(64 - (prefix_size + text.size() + 1) % 64, ' ');
    text += '\n';
    const std::string version_and_size{1, 0, static_cast<char>(text.size()), static_cast<char>(text.size() >> 8)};
    return std::string(npy_magic) + version_and_size + text;
}

}  // namespace xg::detail
