// All of xgrad::xgrad: automatic differentiation, layers, optimizers and conversions to and from xtensor.
#pragma once

#include <xgrad/autodiff.hpp>
#include <xgrad/autodiff/ops/xtensor.hpp>
#include <xgrad/nn.hpp>
#include <xgrad/optim.hpp>
