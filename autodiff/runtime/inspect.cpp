#include <xgrad/autodiff/runtime/execution_context.hpp>
#include <xgrad/autodiff/runtime/inspect.hpp>
#include <xgrad/autodiff/runtime/transfer.hpp>
#include <xgrad/autodiff/runtime/value_checks.hpp>
#include <xgrad/autodiff/support/error.hpp>

#include <algorithm>
#include <iomanip>
#include <sstream>

namespace xg {

using detail::get_context;
using detail::Node;

namespace {

detail::NonFiniteFlags scan_node(const Node& node) {
    if (node.layout.device != Device::cpu) return scan_node(*detail::copy_to_host(node));
    return detail::find_non_finite(detail::make_array_view(node));
}

/// Throws if `result` has a kind of non-finite value that no input has.
void check_no_anomaly(std::string_view op_name, std::span<const Node* const> inputs, const Node& result) {
    const auto produced = scan_node(result);
    if (!produced.has_nan && !produced.has_infinity) return;
    std::ostringstream shapes;
    for (const Node* input : inputs) {
        const auto received = scan_node(*input);
        if (received.has_nan || (received.has_infinity && !produced.has_nan)) return;
        shapes << (shapes.view().empty() ? " from operands of shape " : " and ") << input->layout.shape;
    }
    const char* const anomaly = produced.has_nan ? "NaN" : "an infinity";
    if (const char* const backward_op_name = get_context().backward_op_name) {
        detail::fail("DetectAnomaly", "the gradient of ", backward_op_name, ", in its ", op_name, ", produced ",
                     anomaly, shapes.view());
    }
    detail::fail("DetectAnomaly", op_name, " produced ", anomaly, shapes.view());
}

}  // namespace

DetectAnomaly::DetectAnomaly() { ++get_context().anomaly_detector_count; }
DetectAnomaly::~DetectAnomaly() { --get_context().anomaly_detector_count; }

void DetectAnomaly::on_instruction(detail::Op op, std::span<const Node* const> inputs, const Node& result,
                                   double /*seconds*/) {
    const detail::PrimitiveInfo& primitive = detail::get_primitive(op);
    // An update may have overwritten all its inputs except the gradient and the coefficients.
    check_no_anomaly(primitive.name, primitive.has_coefficients ? inputs.last(2) : inputs, result);
}

void detail::detect_anomaly(std::string_view op_name, std::span<const Tensor> inputs, const Tensor& result) {
    if (get_context().anomaly_detector_count == 0 || is_freezing()) return;
    std::vector<const Node*> nodes;
    for (const Tensor& input : inputs) nodes.push_back(&input.node());
    check_no_anomaly(op_name, nodes, result.node());
}

void Profile::on_instruction(detail::Op op, std::span<const Node* const> /*inputs*/, const Node& /*result*/,
                             double seconds) {
    const auto index = static_cast<std::size_t>(op);
    if (index >= rows_by_op_.size()) rows_by_op_.resize(index + 1);
    Row& row = rows_by_op_[index];
    if (row.calls++ == 0) row.op = detail::get_primitive(op).name;
    row.seconds += seconds;
    if (get_context().backward_op_name != nullptr) row.backward_seconds += seconds;
}

std::vector<Profile::Row> Profile::rows() const {
    std::vector<Row> rows = rows_by_op_;
    std::erase_if(rows, [](const Row& row) { return row.calls == 0; });
    std::ranges::sort(rows, std::greater(), &Row::seconds);
    return rows;
}

std::ostream& operator<<(std::ostream& out, const Profile& profile) {
    std::ostringstream table;
    table.imbue(std::locale::classic());
    table << std::fixed << std::setprecision(3);
    const auto print_line = [&](const auto& op, const auto&... numbers) {
        table << std::left << std::setw(24) << op << std::right;
        ((table << std::setw(14) << numbers), ...) << '\n';
    };
    print_line("op", "calls", "total ms", "backward ms");
    for (const Profile::Row& row : profile.rows())
        print_line(row.op, row.calls, 1e3 * row.seconds, 1e3 * row.backward_seconds);
    return out << table.str();
}

}  // namespace xg
