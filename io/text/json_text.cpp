#include <xgrad/io/text/format.hpp>
#include <xgrad/io/text/json_text.hpp>
#include <xgrad/io/text/utf8.hpp>

namespace xg::detail {

std::string quote_json(std::string_view text) {
    constexpr std::string_view special_characters = "\"\\\b\f\n\r\t";
    constexpr std::string_view escape_letters = "\"\\bfnrt";
    std::string literal = "\"";
    for (const char c : replace_invalid_utf8(text)) {
        if (const std::size_t index = special_characters.find(c); index != std::string_view::npos) {
            literal += {'\\', escape_letters[index]};
        } else if (static_cast<unsigned char>(c) < ' ') {
            literal += format_text("\\u{:04x}", int{c});
        } else {
            literal += c;
        }
    }
    return literal + '"';
}

}  // namespace xg::detail
