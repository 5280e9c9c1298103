#include <xgrad/io/text/utf8.hpp>
#include <xgrad/io/text/xml_text.hpp>

namespace xg::detail {

std::string escape_xml(std::string_view text) {
    std::string escaped;
    for (const char c : replace_invalid_utf8(text)) {
        if (c == '&' || c == '<' || c == '>' || c == '\t' || c == '\n') {
            escaped += "&#" + std::to_string(int{c}) + ';';
        } else if (static_cast<unsigned char>(c) < ' ') {
            escaped += replacement_character;
        } else {
            escaped += c;
            if (escaped.ends_with("\uFFFE") || escaped.ends_with("\uFFFF"))
                escaped.replace(escaped.size() - 3, 3, replacement_character);
        }
    }
    return escaped;
}

}  // namespace xg::detail
