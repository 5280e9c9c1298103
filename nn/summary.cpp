#include <xgrad/autodiff/backward/tape.hpp>
#include <xgrad/nn/output_log.hpp>
#include <xgrad/nn/summary.hpp>

#include <cxxabi.h>

#include <algorithm>
#include <cstdlib>
#include <set>
#include <sstream>

namespace xg::nn {
namespace {

/// Returns the module's class name, without namespaces or template arguments.
std::string get_class_name(const Module& module) {
    const char* const mangled = typeid(module).name();
    const std::unique_ptr<char, void (*)(void*)> demangled(abi::__cxa_demangle(mangled, nullptr, nullptr, nullptr),
                                                           std::free);
    std::string name;
    int depth = 0;
    for (const char character : std::string_view(demangled ? demangled.get() : mangled)) {
        if (character == '<') ++depth;
        if (depth == 0) name.push_back(character);
        if (character == '>') --depth;
    }
    return name.substr(name.rfind(':') + 1);
}

std::string format_shape(const Shape& shape) {
    std::ostringstream out;
    out.imbue(std::locale::classic());
    out << shape;
    return out.str();
}

/// Formats 1234567 as "1,234,567".
std::string format_with_commas(Index count) {
    std::string digits = std::to_string(count);
    for (std::size_t end = digits.size(); end > 3; end -= 3) digits.insert(end - 3, 1, ',');
    return digits;
}

class SummaryBuilder final : public Visitor {
public:
    SummaryBuilder(const Module& model, detail::OutputLog& log) : log_(log) {
        add_module("", const_cast<Module&>(model));
    }

    void operator()(std::string_view name, Module& module) override {
        std::string path = result.rows[row_index_].name;
        if (!path.empty() && !name.empty()) path.push_back('.');
        add_module(path.append(name), module);
    }

    void operator()(std::string_view name, const Variable& variable) override {
        if (!variable.defined()) return;
        Summary::Row& row = result.rows[row_index_];
        row.variables.append(row.variables.empty() ? "" : ", ")
            .append(name)
            .append(" " + format_shape(variable.shape()));
        if (!visited_.insert(variable.id()).second) {
            row.variables.append(" tied");
            return;
        }
        result.bytes += variable.numel() * get_dtype_size(variable.dtype());
        (variable.trainable() ? result.trainable : result.fixed) += variable.numel();
        if (variable.trainable()) row.parameters += variable.numel();
    }

    Summary result;

private:
    void add_module(const std::string& path, Module& module) {
        const std::size_t parent_row = std::exchange(row_index_, result.rows.size());
        result.rows.push_back({.name = path, .type = get_class_name(module)});
        // A layer that appears several times in the model consumes its recorded shapes in order.
        if (std::deque<Shape>& output_shapes = log_.shapes[&module]; !output_shapes.empty()) {
            result.rows.back().output = output_shapes.front();
            output_shapes.pop_front();
        }
        module.members(*this);
        row_index_ = parent_row;
    }

    detail::OutputLog& log_;
    std::size_t row_index_ = 0;
    std::set<detail::TensorId> visited_;
};

}  // namespace

Summary summary(const Module& model) {
    detail::OutputLog empty_log;
    return SummaryBuilder(model, empty_log).result;
}

Summary summary(Layer& model, const Tensor& example) {
    const detail::LocalPause no_grad;
    const ModeScope eval_mode(model, false);
    detail::OutputLog log;
    model(example);
    return SummaryBuilder(model, log).result;
}

std::ostream& operator<<(std::ostream& out, const Summary& summary) {
    enum Column : std::uint8_t { name, type, output, parameters, variables };
    std::vector<std::array<std::string, 5>> table{{"name", "type", "output", "parameters", "variables"}};
    for (const Summary::Row& row : summary.rows) {
        table.push_back({row.name, row.type, row.output ? format_shape(*row.output) : "",
                         row.parameters > 0 ? format_with_commas(row.parameters) : "", row.variables});
    }
    const bool has_outputs = std::ranges::any_of(summary.rows, [](const auto& row) { return row.output.has_value(); });

    std::vector<std::string> lines(table.size());
    for (const Column column : {name, type, output, parameters, variables}) {
        if (column == output && !has_outputs) continue;
        std::size_t width = 0;
        for (const auto& cells : table) width = std::max(width, cells[column].size());
        for (std::size_t i = 0; i < table.size(); ++i) {
            const std::string& cell = table[i][column];
            const std::string padding(width - cell.size(), ' ');
            lines[i].append(column == parameters ? padding + cell : cell + padding).append("  ");
        }
    }
    for (const std::string& line : lines) out << line.substr(0, line.find_last_not_of(' ') + 1) << '\n';
    return out << format_with_commas(summary.trainable) << " trainable and " << format_with_commas(summary.fixed)
               << " fixed numbers, in " << format_with_commas(summary.bytes) << " bytes\n";
}

}  // namespace xg::nn
