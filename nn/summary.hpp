#pragma once

#include <xgrad/nn/module.hpp>

#include <optional>

namespace xg::nn {

/// A model's modules and parameter counts. It prints as a table.
struct Summary {
    /// One module, excluding the Variables of its submodules.
    struct Row {
        std::string name;  ///< its dotted path, which is empty for the model itself
        std::string type;
        std::optional<Shape> output{};
        Index parameters = 0;
        std::string variables{};  ///< the names and shapes of its Variables
    };

    std::vector<Row> rows;
    /// Counts of elements. A tied weight counts once, in the row where it first appears.
    Index trainable = 0;
    Index fixed = 0;
    Index bytes = 0;
};

/// Returns one row for the model and for each submodule.
Summary summary(const Module& model);
/// Also runs `example` through the model in eval mode to record each layer's output shape. The model is unchanged.
Summary summary(Layer& model, const Tensor& example);

/// Prints the table, and the totals.
std::ostream& operator<<(std::ostream& out, const Summary& summary);

}  // namespace xg::nn
