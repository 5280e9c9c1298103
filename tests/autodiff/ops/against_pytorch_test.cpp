// Compares each row's values, dtypes and gradients with PyTorch's, also on empty, rank-0, integer and boolean inputs.
#include "autodiff/ops/table.hpp"
#include "support/checks.hpp"
#include "support/reference.hpp"
#include "support/samples.hpp"

namespace xg::test {
namespace {

DType replace_float_dtype(DType float_dtype, DType dtype) { return dtype == f64 ? float_dtype : dtype; }

/// Runs the reference case `name`, which is stored in f64, with its floating-point inputs converted to `float_dtype`.
void check_case(const OpRow& row, const std::string& name, DType float_dtype) {
    INFO(text(name, " in ", float_dtype));
    const State& tensors = reference(name);
    Tensors inputs = get_numbered_tensors(tensors, "x");
    const bool has_floats = std::ranges::any_of(inputs, [](Arg x) { return x.dtype() == f64; });
    if (!has_floats && !row.accepts_integers) return;
    for (Tensor& input : inputs) input = input.to(replace_float_dtype(float_dtype, input.dtype()));

    const Tensors expected = get_numbered_tensors(tensors, "y");
    Tensors actual;
    CHECK_NOTHROW(actual = row.value_and_gradients(inputs));
    CHECK(actual.size() == expected.size());
    for (std::size_t i = 0; i < std::min(actual.size(), expected.size()); ++i) {
        INFO("result ", i);
        const DType dtype =
            row.name == "to.f64" && i == 0 ? f64 : replace_float_dtype(float_dtype, expected[i].dtype());
        CHECK(actual[i].dtype() == dtype);
        CHECK(close(actual[i], expected[i], float_dtype == f32 || dtype == f32 ? 1e-5 : 1e-11));
    }
}

TEST_CASE("every op matches PyTorch's values, dtypes and gradients") {
    for (const OpRow& row : op_table()) {
        if (!row.has_reference) continue;
        CHECK_NOTHROW(reference("op/" + row.name + "/plain"));
        for (const std::string& name : get_reference_names("op/" + row.name + '/')) {
            for (const DType float_dtype : float_dtypes) check_case(row, name, float_dtype);
        }
    }
}

TEST_CASE("every op in the reference file has exactly one row in the op table") {
    for (const std::string& name : get_reference_names("op/")) {
        INFO(name);
        const auto matches_case = [&](const OpRow& row) { return name.starts_with("op/" + row.name + '/'); };
        CHECK(std::ranges::count_if(op_table(), matches_case) == 1);
    }
}

}  // namespace
}  // namespace xg::test
