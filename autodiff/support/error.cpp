#include <xgrad/autodiff/support/error.hpp>

#include <sstream>

namespace xg {

struct Error::Fields {
    std::string format_message(std::string (*format_option)(const OptionHint&)) const {
        std::string text = message;
        const char* separator = "; set ";
        for (const OptionHint& hint : options) {
            text += separator + format_option(hint) + (hint.condition.empty() ? "" : ' ' + hint.condition);
            separator = ", or ";
        }
        return text;
    }

    /// Options appear as designated initializers.
    std::string format_for_cpp() const {
        const auto format_field = [](const OptionHint& hint) {
            return '.' + hint.name + (hint.value.empty() ? "" : " = " + hint.value);
        };
        return (function_name.empty() ? "" : function_name + ": ") + format_message(format_field);
    }

    std::string function_name;
    std::string message;
    std::vector<OptionHint> options;
};

Error::Error(std::string_view function_name, std::string message, std::vector<OptionHint> options)
    : Error(std::make_shared<const Fields>(std::string(function_name), std::move(message), std::move(options))) {}

Error::Error(std::shared_ptr<const Fields> fields)
    : std::runtime_error(fields->format_for_cpp()), fields_(std::move(fields)) {}

const std::string& Error::function_name() const { return fields_->function_name; }
const std::string& Error::message() const { return fields_->message; }
std::span<const OptionHint> Error::options() const { return fields_->options; }

std::string Error::format_message(std::string (*format_option)(const OptionHint&)) const {
    return fields_->format_message(format_option);
}

detail::MessagePart::MessagePart(const char* text)
    : value(text), print([](std::ostream& out, const void* erased) { out << static_cast<const char*>(erased); }) {}

void detail::throw_error(std::string_view function_name, std::initializer_list<MessagePart> parts) {
    std::ostringstream message;
    message.imbue(std::locale::classic());
    std::vector<OptionHint> options;
    for (const MessagePart& part : parts) {
        if (part.print != nullptr) {
            part.print(message, part.value);
        } else {
            options.push_back(*static_cast<const OptionHint*>(part.value));
        }
    }
    throw Error(function_name, message.str(), std::move(options));
}

}  // namespace xg
