// Defines every primitive in `primitives::List`.
#pragma once

#include <xgrad/autodiff/primitives/analytic.hpp>
#include <xgrad/autodiff/primitives/arithmetic.hpp>
#include <xgrad/autodiff/primitives/comparison.hpp>
#include <xgrad/autodiff/primitives/copy.hpp>
#include <xgrad/autodiff/primitives/indexing.hpp>
#include <xgrad/autodiff/primitives/linalg.hpp>
#include <xgrad/autodiff/primitives/neural.hpp>
#include <xgrad/autodiff/primitives/norm.hpp>
#include <xgrad/autodiff/primitives/piecewise.hpp>
#include <xgrad/autodiff/primitives/reduction.hpp>
#include <xgrad/autodiff/primitives/source.hpp>
#include <xgrad/autodiff/primitives/update.hpp>
#include <xgrad/autodiff/primitives/view.hpp>
#include <xgrad/autodiff/primitives/windows.hpp>
