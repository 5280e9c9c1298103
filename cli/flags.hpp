// Typed flags on top of CLI11. Only arguments.cpp includes this header, since CLI11 is slow to compile.
#pragma once

#include "arguments.hpp"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include <charconv>
#include <limits>

namespace xg::cli {

/// The closed interval that a flag accepts, and its description in an error message.
template <class Number>
struct NumberRange {
    Number min;
    Number max;
    const char* description;
};

/// Every finite value of a type. The library checks the ranges of its own options.
template <class Number>
constexpr NumberRange<Number> full_range{std::numeric_limits<Number>::lowest(), std::numeric_limits<Number>::max(),
                                         std::floating_point<Number> ? "a finite number"
                                         : std::is_signed_v<Number>  ? "an integer"
                                                                     : "a non-negative integer"};

/// Adds flags to one subcommand. For a repeated flag the last value wins, except that string lists accumulate.
class FlagBuilder {
public:
    explicit FlagBuilder(CLI::App& subcommand) : subcommand_(subcommand) {}

    /// Sets the help heading of the flags that follow.
    void begin_group(std::string heading) { heading_ = std::move(heading); }

    void add_positional(const std::string& name, std::filesystem::path& target, const std::string& help) {
        add_path(name, "", target, help)->required()->multi_option_policy(CLI::MultiOptionPolicy::Throw);
    }

    template <class Target>
    void add_switch(const std::string& name, Target& target, const std::string& help, bool value = true) {
        subcommand_.add_flag_callback(name, [&target, value] { target = value; }, help)->group(heading_);
    }

    CLI::Option* add_path(const std::string& name, const std::string& metavar, std::filesystem::path& target,
                          const std::string& help) {
        return add_option(name, metavar, help, [name, &target](const std::string& text) {
            if (text.empty()) throw_invalid_value(name, "a file name", text);
            target = text;
        });
    }

    template <class Target>
    void add_string(const std::string& name, const std::string& metavar, Target& target, const std::string& help) {
        add_option(name, metavar, help, [&target](const std::string& text) { target = text; });
    }

    void add_string_list(const std::string& name, const std::string& metavar, std::vector<std::string>& target,
                         const std::string& help) {
        add_option(name, metavar, help, [&target](const std::string& text) {
            for (const std::string& item : CLI::detail::split(text, ',')) {
                if (!item.empty()) target.push_back(item);
            }
        })->take_all();
    }

    template <class Target, class Number>
    void add_number(const std::string& name, Target& target, NumberRange<Number> range, const std::string& help) {
        add_option(name, std::integral<Number> ? "N" : "X", help,
                   [name, &target, range](const std::string& text) { target = parse_number(name, text, range); });
    }

    template <class Target>
    void add_integer(const std::string& name, Target& target, const std::string& help) {
        add_number(name, target, full_range<Index>, help);
    }

    template <class Target>
    void add_float(const std::string& name, Target& target, const std::string& help) {
        add_number(name, target, full_range<double>, help);
    }

    /// "none" is the empty list.
    void add_integer_list(const std::string& name, std::optional<std::vector<Index>>& target, const std::string& help) {
        add_option(name, "A,B", help, [name, &target](const std::string& text) {
            target.emplace();
            if (text == "none") return;
            for (const std::string& item : CLI::detail::split(text, ','))
                target->push_back(parse_number(name, CLI::detail::trim_copy(item), full_range<Index>));
        });
    }

    /// The flag accepts each of `choices`, and stores the element of `values` at the same index.
    template <class Target, class Value, std::size_t Count>
    void add_choice(const std::string& name, Target& target, const std::string_view (&choices)[Count],
                    const std::array<Value, Count>& values, const std::string& help) {
        add_indexed_choice(name, choices, help, [&target, values](std::size_t index) { target = values[index]; });
    }

    /// The flag accepts the names of an enumeration of the Recipe.
    template <class Enum, class Target>
    void add_enum(const std::string& name, Target& target, const std::string& help) {
        add_indexed_choice(name, train::get_enum_names(Enum()), help,
                           [&target](std::size_t index) { target = static_cast<Enum>(index); });
    }

    /// "tab" and "\t" mean a tab, and "space" means a space.
    void add_character(const std::string& name, std::optional<char>& target, const std::string& help) {
        add_option(name, "CHAR", help, [name, &target](const std::string& text) {
            const std::string value = text == "tab" || text == "\\t" ? "\t" : text == "space" ? " " : text;
            if (value.size() != 1) throw_invalid_value(name, "one ASCII character, tab or space", text);
            target = value[0];
        });
    }

private:
    [[noreturn]] static void throw_invalid_value(const std::string& name, const std::string& expected,
                                                 const std::string& text) {
        throw UsageError(name.substr(name.find(',') + 1) + " must be " + expected + ", not '" + text + "'");
    }

    /// CLI11's own conversion would read 010 as octal, and its range check accepts NaN.
    template <class Number>
    static Number parse_number(const std::string& name, const std::string& text, NumberRange<Number> range) {
        Number value{};
        const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
        const bool is_number = error == std::errc() && end == text.data() + text.size();
        if (!(is_number && value >= range.min && value <= range.max))
            throw_invalid_value(name, range.description, text);
        return value;
    }

    void add_indexed_choice(const std::string& name, std::span<const std::string_view> choices, const std::string& help,
                            const std::function<void(std::size_t)>& store) {
        const std::vector<std::string> names(choices.begin(), choices.end());
        const std::string listing = CLI::detail::join(names, "|");
        add_option(name, "NAME", help + ": " + listing, [name, names, listing, store](const std::string& text) {
            const auto found = std::ranges::find(names, text);
            if (found == names.end()) throw_invalid_value(name, "one of " + listing, text);
            store(static_cast<std::size_t>(found - names.begin()));
        });
    }

    CLI::Option* add_option(const std::string& name, const std::string& metavar, const std::string& help,
                            const std::function<void(const std::string&)>& parse) {
        const CLI::callback_t parse_each = [parse](const CLI::results_t& texts) {
            for (const std::string& text : texts) parse(text);
            return true;
        };
        return subcommand_.add_option(name, parse_each, help)->type_name(metavar)->take_last()->group(heading_);
    }

    CLI::App& subcommand_;
    std::string heading_ = "Options";
};

}  // namespace xg::cli
