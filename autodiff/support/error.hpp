#pragma once

#include <memory>
#include <ostream>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace xg {

/// A field of an options struct that would resolve an error.
struct OptionHint {
    std::string name;         ///< such as "skip_lines"
    std::string value{};      ///< the value to set, if one is known
    std::string condition{};  ///< when or why to set it, such as "if the first line is a title"
};

/// The exception that xgrad throws. `what()` is `function_name: message`, followed by the option hints.
class Error : public std::runtime_error {
public:
    explicit Error(std::string message) : Error({}, std::move(message)) {}
    Error(std::string_view function_name, std::string message, std::vector<OptionHint> options = {});

    /// The function that rejected its input. It may be empty.
    const std::string& function_name() const;
    /// The cause, without the function's name and the option hints.
    const std::string& message() const;
    /// Alternative options, each of which would resolve the error.
    std::span<const OptionHint> options() const;

    /// The message and the option hints, with each hint's name and value formatted by `format_option`.
    std::string format_message(std::string (*format_option)(const OptionHint&)) const;

private:
    struct Fields;
    explicit Error(std::shared_ptr<const Fields> fields);

    std::shared_ptr<const Fields> fields_;  // shared, so that copying an exception cannot throw
};

namespace detail {

/// A type-erased reference to a printable value. It keeps the formatting code out of every call site of `fail`.
struct MessagePart {
    template <class T>
    MessagePart(const T& part)
        : value(&part), print([](std::ostream& out, const void* erased) { out << *static_cast<const T*>(erased); }) {}
    MessagePart(const char* text);
    MessagePart(const OptionHint& hint) : value(&hint) {}

    const void* value;
    void (*print)(std::ostream&, const void*) = nullptr;  ///< null for an `OptionHint`
};

[[noreturn, gnu::cold]] void throw_error(std::string_view function_name, std::initializer_list<MessagePart> parts);

/// Throws an `Error` whose message concatenates `parts`. Parts of type `OptionHint` become its `options()`.
template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(std::string_view function_name, const Parts&... parts) {
    throw_error(function_name, {MessagePart(parts)...});
}

}  // namespace detail
}  // namespace xg
