// Tensors, ops, gradients and `compile`, without xtensor. Link with xgrad::xgrad.
#pragma once

#include <xgrad/autodiff/backward/tape.hpp>
#include <xgrad/autodiff/compile/compile.hpp>
#include <xgrad/autodiff/compile/freeze.hpp>
#include <xgrad/autodiff/ops/convolution.hpp>
#include <xgrad/autodiff/ops/elementwise.hpp>
#include <xgrad/autodiff/ops/fused.hpp>
#include <xgrad/autodiff/ops/host.hpp>
#include <xgrad/autodiff/ops/index.hpp>
#include <xgrad/autodiff/ops/linalg.hpp>
#include <xgrad/autodiff/ops/pooling.hpp>
#include <xgrad/autodiff/ops/random.hpp>
#include <xgrad/autodiff/ops/reduce.hpp>
#include <xgrad/autodiff/ops/shape.hpp>
#include <xgrad/autodiff/ops/sources.hpp>
#include <xgrad/autodiff/runtime/inspect.hpp>
#include <xgrad/autodiff/runtime/precision.hpp>
#include <xgrad/autodiff/runtime/settings.hpp>
#include <xgrad/autodiff/support/error.hpp>
#include <xgrad/autodiff/transforms/checkpoint.hpp>
#include <xgrad/autodiff/transforms/collectives.hpp>
#include <xgrad/autodiff/transforms/custom_op.hpp>
#include <xgrad/autodiff/transforms/derivatives.hpp>
#include <xgrad/autodiff/transforms/gradcheck.hpp>
