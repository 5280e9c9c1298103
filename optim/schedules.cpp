#include <xgrad/autodiff/support/error.hpp>
#include <xgrad/optim/schedules.hpp>

#include <algorithm>
#include <cmath>
#include <numbers>

namespace xg::optim {
namespace {

double compute_ratio(Index numerator, Index denominator) {
    return static_cast<double>(numerator) / static_cast<double>(denominator);
}

/// Decreases from 1 at `progress` 0 to 0 at `progress` 1.
double compute_half_cosine(double progress) { return (1 + std::cos(std::numbers::pi * progress)) / 2; }

struct Knot {
    double epoch;
    double value;
};

/// Interpolates `knots`, which are sorted by epoch. The result is constant before the first knot and after the last.
std::function<double(Index)> make_interpolator(std::vector<Knot> knots, Anneal anneal) {
    return [knots = std::move(knots), anneal](Index epoch) {
        const auto position = static_cast<double>(epoch);
        const auto next = std::ranges::find_if(knots, [&](const Knot& knot) { return position < knot.epoch; });
        if (next == knots.begin()) return next->value;
        const Knot& previous = next[-1];
        if (next == knots.end()) return previous.value;
        const double progress = (position - previous.epoch) / (next->epoch - previous.epoch);
        return std::lerp(next->value, previous.value,
                         anneal == Anneal::cos ? compute_half_cosine(progress) : 1 - progress);
    };
}

}  // namespace

LambdaLR::LambdaLR(Optimizer& optimizer, std::function<double(Index)> lr_lambda) : LRScheduler("LambdaLR", optimizer) {
    if (!lr_lambda) detail::fail("LambdaLR", "lr_lambda is empty");
    set_curve({std::move(lr_lambda)});
}

StepLR::StepLR(Optimizer& optimizer, Index step_size, const StepLROptions& options) : LRScheduler("StepLR", optimizer) {
    check_argument(step_size > 0, "step_size", "at least 1", static_cast<double>(step_size));
    check_non_negative("gamma", options.gamma);
    set_curve({[=](Index epoch) {
        const Index decay_count = epoch / step_size;
        return std::pow(options.gamma, decay_count);
    }});
}

MultiStepLR::MultiStepLR(Optimizer& optimizer, const std::vector<Index>& milestones, const StepLROptions& options)
    : LRScheduler("MultiStepLR", optimizer) {
    for (const Index milestone : milestones) check_non_negative("each milestone", static_cast<double>(milestone));
    check_non_negative("gamma", options.gamma);
    set_curve({[=](Index epoch) {
        return std::pow(options.gamma,
                        std::ranges::count_if(milestones, [&](Index milestone) { return milestone <= epoch; }));
    }});
}

ExponentialLR::ExponentialLR(Optimizer& optimizer, double gamma) : LRScheduler("ExponentialLR", optimizer) {
    check_non_negative("gamma", gamma);
    set_curve({[=](Index epoch) { return std::pow(gamma, epoch); }});
}

LinearLR::LinearLR(Optimizer& optimizer, const LinearLROptions& options) : LRScheduler("LinearLR", optimizer) {
    const auto& [first, last, epoch_count] = options;
    check_argument(first >= 0 && first <= 1, "start_factor", "in [0, 1]", first);
    check_argument(last >= 0 && last <= 1, "end_factor", "in [0, 1]", last);
    check_non_negative("total_iters", static_cast<double>(epoch_count));
    set_curve({make_interpolator({{0, first}, {static_cast<double>(epoch_count), last}}, Anneal::linear)});
}

CosineAnnealingLR::CosineAnnealingLR(Optimizer& optimizer, Index t_max, const CosineAnnealingLROptions& options)
    : LRScheduler("CosineAnnealingLR", optimizer) {
    check_argument(t_max > 0, "t_max", "at least 1", static_cast<double>(t_max));
    check_non_negative("eta_min", options.eta_min);
    set_curve({[=](Index epoch) { return compute_half_cosine(compute_ratio(epoch, t_max)); }, options.eta_min});
}

OneCycleLR::OneCycleLR(Optimizer& optimizer, const std::vector<double>& max_lr, Index total_steps,
                       const OneCycleLROptions& options)
    : LRScheduler("OneCycleLR", optimizer) {
    if (max_lr.size() != optimizer.param_groups().size()) {
        detail::fail("OneCycleLR", "max_lr has ", max_lr.size(), " entries for ", optimizer.param_groups().size(),
                     " parameter groups");
    }
    const auto step_count = static_cast<double>(total_steps);
    const double low = options.base_momentum;
    const double high = options.max_momentum;
    for (const double lr : max_lr) check_non_negative("max_lr", lr);
    check_argument(step_count > 0, "total_steps", "at least 1", step_count);
    check_argument(options.pct_start >= 0 && options.pct_start <= (options.three_phase ? 0.5 : 1), "pct_start",
                   "in [0, 1], or [0, 0.5] for three phases", options.pct_start);
    for (const double momentum : {low, high})
        check_argument(momentum >= 0 && momentum < 1, "momentum", "in [0, 1)", momentum);
    check_argument(options.div_factor > 0 && std::isfinite(options.div_factor), "div_factor", "finite and above 0",
                   options.div_factor);
    check_argument(options.final_div_factor > 0, "final_div_factor", "above 0", options.final_div_factor);

    const double peak_step = options.pct_start * step_count - 1;
    const auto make_cycle = [&](double first, double middle, double last) {
        std::vector<Knot> knots{{std::min(peak_step, 0.0), first}, {peak_step, middle}};
        if (options.three_phase) knots.push_back({std::max(2 * peak_step, peak_step), first});
        knots.push_back({step_count - 1, last});
        return make_interpolator(std::move(knots), options.anneal_strategy);
    };
    Curve curve{make_cycle(1, options.div_factor, 1 / options.final_div_factor)};
    if (options.cycle_momentum) curve.momentum = make_cycle(high, low, high);
    for (std::size_t i = 0; i < max_lr.size(); ++i) {
        optimizer.set_param_group(i, {.lr = max_lr[i] / options.div_factor,
                                      .momentum = options.cycle_momentum ? std::optional(high) : std::nullopt});
    }
    set_curve(std::move(curve));
}

}  // namespace xg::optim
