#include <xgrad/io/text/json_text.hpp>
#include <xgrad/io/text/utf8.hpp>

#include <doctest/doctest.h>

namespace xg::detail {

TEST_CASE("is_utf8_text rejects overlong, surrogate, out-of-range and truncated sequences, and NUL") {
    CHECK(is_utf8_text("aé€\U0001F600"));
    for (const std::string_view text : {"\xC0\x80", "\xED\xA0\x80", "\xF4\x90\x80\x80", "\xE2\x82", "\x80"})
        CHECK_FALSE(is_utf8_text(text));
    CHECK_FALSE(is_utf8_text(std::string_view("a\0b", 3)));
}

TEST_CASE("truncate_utf8 and quote_cell do not split a code point") {
    CHECK(truncate_utf8("é€\xFFz", 3) == "é€\xFF");
    CHECK(truncate_utf8("é", 5) == "é");
    CHECK(quote_cell(std::string(59, 'a') + "é") == '"' + std::string(59, 'a') + "...\"");
}

TEST_CASE("quote_json escapes quotes and control characters, and replaces invalid UTF-8") {
    CHECK(quote_json("é\"\\\n\t\x1F\xFF") == "\"é\\\"\\\\\\n\\t\\u001f\uFFFD\"");
}

}  // namespace xg::detail
