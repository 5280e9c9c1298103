#pragma once

#include <string>
#include <string_view>

namespace xg::detail {

/// Escapes `text` for use between XML or HTML tags. Invalid UTF-8 and characters that XML forbids become U+FFFD.
std::string escape_xml(std::string_view text);

}  // namespace xg::detail
