#include "support/reference.hpp"

#include "support/data_directory.hpp"
#include "support/samples.hpp"

#include <fstream>
#include <sstream>

namespace xg::test {
namespace {

std::vector<std::string> split_fields(const std::string& line, char separator) {
    std::vector<std::string> fields;
    std::istringstream stream(line);
    for (std::string field; std::getline(stream, field, separator);) fields.push_back(field);
    return fields;
}

/// Parses `name:dtype:shape:values`, and adds the tensor to `tensors`.
void parse_tensor(State& tensors, const std::string& field) {
    static const std::map<std::string, DType> dtypes{{"b", boolean}, {"i", i64}, {"f", f32}, {"d", f64}};
    const std::vector<std::string> parts = split_fields(field + ':', ':');
    Shape shape;
    for (const std::string& size : split_fields(parts.at(2), ',')) shape.push_back(std::stoll(size));
    std::vector<double> values;
    for (const std::string& value : split_fields(parts.at(3), ',')) values.push_back(std::stod(value));
    tensors[parts.at(0)] = make_tensor_from_values(values, shape, dtypes.at(parts.at(1)));
}

const std::map<std::string, State>& get_reference_cases() {
    static const auto cases = [] {
        std::map<std::string, State> parsed_cases;
        std::ifstream file(get_data_directory() / "reference/pytorch.txt");
        for (std::string line; std::getline(file, line);) {
            if (line.starts_with('#')) continue;
            const std::vector<std::string> fields = split_fields(line, ' ');
            State& tensors = parsed_cases[fields.at(0)];
            for (std::size_t i = 1; i < fields.size(); ++i) parse_tensor(tensors, fields[i]);
        }
        return parsed_cases;
    }();
    return cases;
}

}  // namespace

const State& reference(std::string_view name) {
    const auto entry = get_reference_cases().find(std::string(name));
    if (entry == get_reference_cases().end())
        throw std::out_of_range("no case " + std::string(name) + "; add it in tests/reference/");
    return entry->second;
}

std::vector<std::string> get_reference_names(const std::string& prefix) {
    std::vector<std::string> names;
    for (const auto& [name, tensors] : get_reference_cases()) {
        if (name.starts_with(prefix)) names.push_back(name);
    }
    return names;
}

State extract_state_dict(const State& tensors) {
    constexpr std::string_view prefix = "state.";
    State state;
    for (const auto& [key, value] : tensors) {
        if (key.starts_with(prefix)) state[key.substr(prefix.size())] = value;
    }
    return state;
}

std::vector<Tensor> get_numbered_tensors(const State& tensors, const std::string& prefix) {
    std::vector<Tensor> sequence;
    while (tensors.contains(prefix + std::to_string(sequence.size()))) {
        sequence.push_back(tensors.at(prefix + std::to_string(sequence.size())));
    }
    return sequence;
}

}  // namespace xg::test
