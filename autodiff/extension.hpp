// The engine internals that nn/ and optim/ may use besides the public ops. They are not a stable interface.
#pragma once

#include <xgrad/autodiff/backward/read_tracker.hpp>
#include <xgrad/autodiff/ops/optimizer_state.hpp>
#include <xgrad/autodiff/ops/scaling.hpp>
#include <xgrad/autodiff/runtime/auto_fusion.hpp>
#include <xgrad/autodiff/runtime/update.hpp>
#include <xgrad/autodiff/transforms/row_independence.hpp>
