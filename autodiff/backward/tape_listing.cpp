// Printing a tape as text and as a Graphviz graph.
#include <xgrad/autodiff/backward/recording.hpp>
#include <xgrad/autodiff/backward/tape.hpp>
#include <xgrad/autodiff/ir/primitive_list.hpp>

#include <sstream>

namespace xg {
namespace {

/// One value on a tape: an op's result, or an external input. Values are numbered by their lines.
struct ListingLine {
    std::string op;
    std::vector<int> operands;
    std::string type;
};

/// For types whose output doesn't depend on the locale.
template <class... Parts>
std::string concatenate(const Parts&... parts) {
    std::ostringstream text;
    (text << ... << parts);
    return text.str();
}

/// Escapes `text` for a quoted DOT label.
std::string escape_dot_label(std::string_view text) {
    std::string escaped;
    for (const char character : text) {
        if (character == '"' || character == '\\' || character == '\n') escaped += '\\';
        escaped += character == '\n' ? 'n' : character;
        if (character == '&') escaped += "amp;";
    }
    return escaped;
}

std::vector<ListingLine> make_listing(const detail::Recording& recording) {
    using detail::RecordedValue;
    std::vector<ListingLine> lines;
    detail::SlotMap line_numbers(recording.entries().size());
    for (const detail::Recording::Entry& entry : recording.entries()) {
        ListingLine line{
            recording.get_name(entry), {}, concatenate(entry.dtype, ' ', recording.get_shape(entry.result))};
        for (const RecordedValue& input : recording.get_inputs(entry)) {
            const auto next_number = static_cast<int>(lines.size());
            line.operands.push_back(line_numbers.find_or_add(input.id(), next_number));
            if (line.operands.back() != next_number) continue;
            const bool has_shape = input.shape_offset != RecordedValue::unknown_shape;
            lines.push_back({entry.op == detail::op_id<primitives::ReadVariable> ? "variable" : "input",
                             {},
                             has_shape ? concatenate(recording.get_shape(input)) : ""});
        }
        line_numbers.find_or_add(entry.result.id(), static_cast<int>(lines.size()));
        lines.push_back(std::move(line));
    }
    return lines;
}

}  // namespace

std::ostream& operator<<(std::ostream& out, const Tape& tape) {
    int number = 0;
    for (const ListingLine& line : make_listing(*tape.recording_)) {
        out << '%' << std::to_string(number++) << " = " << line.op;
        for (const int operand : line.operands) out << " %" << std::to_string(operand);
        out << (line.type.empty() ? "" : " : ") << line.type << '\n';
    }
    return out;
}

std::string Tape::to_dot() const {
    std::ostringstream dot;
    dot.imbue(std::locale::classic());
    dot << "digraph tape {\n";
    int number = 0;
    for (const ListingLine& line : make_listing(*recording_)) {
        dot << "  v" << number << " [label=\"" << escape_dot_label(line.op + '\n' + line.type) << '"'
            << (line.operands.empty() ? ", shape=box];\n" : "];\n");
        for (const int operand : line.operands) dot << "  v" << operand << " -> v" << number << ";\n";
        ++number;
    }
    dot << "}\n";
    return dot.str();
}

}  // namespace xg
