#pragma once

#include <xgrad/io/text/format.hpp>
#include <xgrad/tabular/model/ranking.hpp>

#include <nlohmann/json.hpp>

#include <cctype>
#include <cstdlib>

namespace xg::cli {

/// Named numbers, formatted as lines such as "test MSE 0.008", or as one JSON object with keys such as "test_mse".
class Metrics {
public:
    void add_count(const std::string& name, Index count) { add(name, std::to_string(count), std::to_string(count)); }

    void add_measurement(const std::string& name, double value) {
        add(name, format_text("{:.6g}", value), nlohmann::json(value).dump());
    }

    /// The threshold gets the same digits as a score that equals it, in JSON too.
    void add_threshold(float threshold) {
        const std::string digits = format_shortest(threshold);
        add("threshold", digits, nlohmann::json(std::strtod(digits.c_str(), nullptr)).dump());
    }

    void add_ranking(const std::string& prefix, const train::Ranking& ranking) {
        add_measurement(prefix + "ROC AUC", ranking.roc_auc);
        add_measurement(prefix + "average precision", ranking.average_precision);
    }

    /// Adds a field to the JSON object only. `key` must need no escaping.
    void add_json_field(std::string_view key, std::string_view json_value) {
        json_fields_ += format_text("{}\"{}\":{}", json_fields_.empty() ? "" : ",", key, json_value);
    }

    std::string format(bool as_json) const { return as_json ? '{' + json_fields_ + '}' : lines_; }

private:
    void add(std::string name, std::string_view text_value, std::string_view json_value) {
        lines_ += format_text("{} {}\n", name, text_value);
        for (char& character : name) character = character == ' ' ? '_' : static_cast<char>(std::tolower(character));
        add_json_field(name, json_value);
    }

    std::string lines_;
    std::string json_fields_;
};

}  // namespace xg::cli
