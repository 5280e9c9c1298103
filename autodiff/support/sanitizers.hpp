// Detects the sanitizers of this translation unit. GCC defines a macro for each, and Clang a feature.
#pragma once

#ifdef __has_feature
#define XGRAD_HAS_FEATURE(name) __has_feature(name)
#else
#define XGRAD_HAS_FEATURE(name) 0
#endif

namespace xg::detail {

#if defined(__SANITIZE_ADDRESS__) || XGRAD_HAS_FEATURE(address_sanitizer)
inline constexpr bool has_address_sanitizer = true;
#else
inline constexpr bool has_address_sanitizer = false;
#endif

#if defined(__SANITIZE_THREAD__) || XGRAD_HAS_FEATURE(thread_sanitizer)
inline constexpr bool has_thread_sanitizer = true;
#else
inline constexpr bool has_thread_sanitizer = false;
#endif

}  // namespace xg::detail
