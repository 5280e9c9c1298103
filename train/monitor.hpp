// Whether the monitored series should be minimized or maximized.
#pragma once

#include <xgrad/train/fit.hpp>

namespace xg::detail {

/// Returns whether early stopping maximizes the series `monitor`. Throws if early stopping or a ReduceLROnPlateau
/// scheduler needs a direction that is unknown, or if their directions differ.
bool resolve_maximize(const std::string& monitor, const train::FitOptions& options);

}  // namespace xg::detail
