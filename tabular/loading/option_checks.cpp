#include <xgrad/autodiff/support/error.hpp>
#include <xgrad/io/text/format.hpp>
#include <xgrad/tabular/loading/option_checks.hpp>
#include <xgrad/tabular/loading/table.hpp>

namespace xg {

void detail::check_option_range(std::string_view function_name, std::string_view option_name, double value,
                                OptionRange range) {
    if (value >= range.min && value < range.limit) return;
    fail(function_name, option_name, " must be in [", format_shortest(range.min), ", ", format_shortest(range.limit),
         "), not ", format_shortest(value),
         OptionHint{.name = std::string(option_name), .condition = "within that range"});
}

void train::check(const LoadTableOptions& options) {
    detail::check_option_range("load_table", "validation", options.validation, detail::fraction_range);
    detail::check_option_range("load_table", "memory", static_cast<double>(options.memory), {.min = 1});
}

}  // namespace xg
