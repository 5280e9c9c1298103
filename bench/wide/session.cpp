#include "session.hpp"

#include "../timing.hpp"

#include <xgrad/io/array/npy.hpp>
#include <xgrad/io/text/format.hpp>
#include <xgrad/xgrad.hpp>

#include <fnmatch.h>

#include <algorithm>
#include <print>

namespace wide {
namespace {

/// Returns the minimum over at least three rounds, as time_pytorch.py does. A round is 0.1 ms or one call, if longer.
double measure_microseconds_per_call(const std::function<Tensors()>& step, double min_seconds) {
    const auto measure_round = [&](int call_count) {
        const auto run_calls = [&] {
            for (int i = 0; i < call_count; ++i) step();
        };
        return bench::measure_seconds(run_calls) / call_count;
    };
    double best_seconds = measure_round(1);
    const int call_count = std::max(1, static_cast<int>(1e-4 / best_seconds));
    double total_seconds = best_seconds;
    for (int round_count = 1; round_count < 3 || total_seconds < min_seconds; ++round_count) {
        const double round_seconds = measure_round(call_count);
        best_seconds = std::min(best_seconds, round_seconds);
        total_seconds += round_seconds * call_count;
    }
    return best_seconds * 1e6;
}

/// Saves `x` for time_pytorch.py, and returns the file name and the strides as JSON. The name is a hash of the values,
/// so cases with equal inputs use one file.
std::string export_input(TensorRef x, const std::filesystem::path& scratch_directory) {
    const std::size_t hash = visit_element_type(x.dtype(), [&]<class T>(T) {
        const Elements<T> values(x);
        return std::hash<std::string_view>()({reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)});
    });
    const std::string name = format_text("{:x}-{}.npy", hash, join_values(x.shape(), "x"));
    if (!std::filesystem::exists(scratch_directory / name)) io::write_npy(scratch_directory / name, x);
    return format_text(R"(["{}", [{}]])", name, join_values(x.node().layout.strides, ", "));
}

}  // namespace

std::string CaseLabel::to_string() const {
    return format_text("{}/{}/{}/{}/{}", family, subject, size, dtype == f32 ? "f32" : "f64", layout);
}

Session::Session(std::filesystem::path scratch_directory, std::vector<std::string> filters, double min_seconds)
    : scratch_directory_(std::move(scratch_directory)), patterns_(std::move(filters)), min_seconds_(min_seconds) {
    if (patterns_.empty()) patterns_.emplace_back();
    for (std::string& pattern : patterns_) pattern = format_text("*{}*", pattern);
    std::filesystem::create_directories(scratch_directory_);
}

bool Session::is_selected(const std::string& name) const {
    return std::ranges::any_of(patterns_,
                               [&](const auto& pattern) { return fnmatch(pattern.c_str(), name.c_str(), 0) == 0; });
}

bool Session::is_selected(const CaseLabel& label) const {
    for (const char* pass : {"forward", "backward", "call"}) {
        for (const char* mode : {"plain", "compiled"}) {
            if (is_selected(format_text("{}/{}/{}", label.to_string(), pass, mode))) return true;
        }
    }
    return false;
}

std::vector<CaseLabel> Session::select_labels(const char* family, const char* subject,
                                              std::initializer_list<const char*> sizes) const {
    std::vector<CaseLabel> labels;
    for (const char* size : sizes) {
        for (const DType dtype : test::float_dtypes) {
            const CaseLabel label{family, subject, size, dtype};
            if ((label.size != "medium" || dtype == f32) && is_selected(label)) labels.push_back(label);
        }
    }
    return labels;
}

void Session::time_case(const std::string& name, const Tensors& inputs, const std::function<Tensors()>& step) const {
    if (!is_selected(name)) return;
    std::vector<std::string> input_records;
    for (TensorRef input : inputs) input_records.push_back(export_input(input, scratch_directory_));
    std::vector<Index> element_counts;
    for (TensorRef result : step()) element_counts.push_back(result.numel());
    if (name.ends_with("compiled")) step();  // the second call builds the plan
    std::println("{{\"name\": \"{}\", \"us\": {:.4f}, \"inputs\": [{}], \"results\": [{}]}}", name,
                 measure_microseconds_per_call(step, min_seconds_), join_values(input_records, ", "),
                 join_values(element_counts, ", "));
}

void Session::time_pass(const CaseLabel& label, const std::string& pass, const Tensors& inputs,
                        const std::function<Tensors()>& step) const {
    time_case(format_text("{}/{}/plain", label.to_string(), pass), inputs, step);
    time_case(format_text("{}/{}/compiled", label.to_string(), pass), inputs, compile(step));
}

void Session::time_eager_call(const CaseLabel& label, const Tensors& inputs,
                              const std::function<Tensors()>& step) const {
    time_case(label.to_string() + "/call/plain", inputs, step);
}

void Session::time_function(const CaseLabel& label, const TimedFunction& target) const {
    const Tensors& inputs = target.inputs;
    time_pass(label, "forward", inputs, [&] { return Tensors{target.function(inputs)}; });

    Tensors sources;
    for (std::size_t i = 0; i < target.source_count; ++i) {
        if (is_floating(inputs[i].dtype())) sources.push_back(inputs[i]);
    }
    const Tensor output = target.function(inputs);
    if (!is_floating(output.dtype()) || (sources.empty() && target.parameters.empty())) return;
    const GradientOptions options{.upstream = rand(output.shape(), output.dtype()), .allow_unused = true};
    if (target.parameters.empty()) {
        time_pass(label, "backward", inputs, [&] {
            Tape tape;
            return tape.gradient(options, target.function(inputs), sources);
        });
        return;
    }
    // A layer has one input. It becomes a Variable, so that one gradient call covers it and the parameters.
    const Variable input(inputs[0]);
    std::vector<Variable> variables = target.parameters;
    if (!sources.empty()) variables.insert(variables.begin(), input);
    time_pass(label, "backward", inputs, [&] {
        Tape tape;
        Tensors gradients;
        for (const auto& entry : tape.gradient(options, target.function({input}), variables)) {
            gradients.push_back(entry.gradient);
        }
        return gradients;
    });
}

}  // namespace wide
