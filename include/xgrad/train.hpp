// The training loop, datasets and table models. Link with xgrad::train.
#pragma once

#include <xgrad/tabular/loading/convert.hpp>
#include <xgrad/tabular/model/apply.hpp>
#include <xgrad/tabular/report/report.hpp>
#include <xgrad/train/data/augment.hpp>
#include <xgrad/train/data/data.hpp>
#include <xgrad/train/evaluate.hpp>
#include <xgrad/train/fit.hpp>
#include <xgrad/train/history.hpp>
#include <xgrad/train/interrupt.hpp>
#include <xgrad/train/measure.hpp>
#include <xgrad/train/progress_bar.hpp>
