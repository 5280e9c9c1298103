// The exports of a shared library that links xgrad.
#pragma once

#include <xgrad/xgrad.hpp>

/// Trains a linear layer, large enough to run multithreaded, on the identity function. Returns the final loss.
extern "C" [[gnu::visibility("default")]] double train_identity();

[[gnu::visibility("default")]] xg::Tensor cube(const xg::Tensor& x);
