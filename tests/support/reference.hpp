// Reference values from PyTorch, written by tests/reference/generate.py.
#pragma once

#include <xgrad/autodiff/ir/state.hpp>

#include <string_view>
#include <vector>

namespace xg::test {

/// The tensors of one case, by name. Throws if there is no such case.
const State& reference(std::string_view name);

/// The names of the cases that start with `prefix`.
std::vector<std::string> get_reference_names(const std::string& prefix);

/// The tensors whose names start with "state.", with that prefix removed.
State extract_state_dict(const State& tensors);

/// The tensors named `prefix` followed by 0, 1, 2 and so on.
std::vector<Tensor> get_numbered_tensors(const State& tensors, const std::string& prefix);

}  // namespace xg::test
