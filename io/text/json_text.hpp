#pragma once

#include <string>
#include <string_view>

namespace xg::detail {

/// Returns `text` as a JSON string literal. Invalid UTF-8 becomes U+FFFD.
std::string quote_json(std::string_view text);

}  // namespace xg::detail
