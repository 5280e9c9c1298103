// Optimizers and learning rate schedules, with <xgrad/autodiff.hpp>. Link with xgrad::xgrad.
#pragma once

#include <xgrad/autodiff.hpp>
#include <xgrad/optim/accumulator.hpp>
#include <xgrad/optim/adagrad.hpp>
#include <xgrad/optim/adam.hpp>
#include <xgrad/optim/clipping.hpp>
#include <xgrad/optim/lbfgs.hpp>
#include <xgrad/optim/plateau.hpp>
#include <xgrad/optim/rmsprop.hpp>
#include <xgrad/optim/schedules.hpp>
#include <xgrad/optim/sgd.hpp>
