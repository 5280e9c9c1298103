#pragma once

#include <xgrad/autodiff/ir/tensor.hpp>

#include <map>
#include <string>

namespace xg {

/// A state dict: the named tensors through which a module or an optimizer is saved and loaded.
using State = std::map<std::string, Tensor>;

}  // namespace xg
