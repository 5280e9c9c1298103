#include <xgrad/autodiff/backward/tape.hpp>
#include <xgrad/autodiff/extension.hpp>
#include <xgrad/autodiff/ops/host.hpp>
#include <xgrad/autodiff/ops/linalg.hpp>
#include <xgrad/autodiff/ops/reduce.hpp>
#include <xgrad/autodiff/ops/shape.hpp>
#include <xgrad/autodiff/ops/sources.hpp>
#include <xgrad/autodiff/support/error.hpp>
#include <xgrad/optim/lbfgs.hpp>
#include <xgrad/optim/line_search.hpp>
#include <xgrad/optim/state_reader.hpp>

#include <cmath>

namespace xg::optim {

using detail::fail;

namespace {

/// Concatenates `get_tensor(parameter)`, flattened, for all parameters.
template <class GetTensor>
Tensor flatten_and_concat(const std::vector<Variable>& parameters, GetTensor get_tensor) {
    std::vector<Tensor> flat_tensors;
    for (const Variable& parameter : parameters)
        flat_tensors.push_back(reshape(get_tensor(parameter), {parameter.numel()}));
    return cat(flat_tensors);
}

Tensor flatten_parameters(const std::vector<Variable>& parameters) {
    return flatten_and_concat(parameters, std::identity());
}

void assign_parameters(const std::vector<Variable>& parameters, const std::vector<Tensor>& values) {
    for (std::size_t i = 0; i < values.size(); ++i) parameters[i].assign(values[i]);
}

/// Computes all values before assigning any, so that running out of memory changes nothing.
void assign_parameters(const std::vector<Variable>& parameters, const Tensor& flat_parameters) {
    std::vector<Tensor> values;
    Index start = 0;
    for (const Variable& parameter : parameters) {
        const Tensor elements = narrow(flat_parameters, 0, start, parameter.numel());
        values.push_back(reshape(elements, parameter.shape()).to(parameter.dtype()));
        start += parameter.numel();
    }
    assign_parameters(parameters, values);
}

/// Returns the loss and its flattened gradient.
std::pair<Tensor, Tensor> compute_loss_and_gradient(const std::vector<Variable>& parameters,
                                                    const std::function<Tensor()>& closure) {
    Tape tape;
    const Tensor loss = closure();
    const Gradients gradients = tape.gradient(loss, parameters);
    const auto get_gradient = [&](const Variable& parameter) {
        return gradients.contains(parameter) ? gradients[parameter] : zeros_like(parameter);
    };
    return {loss, flatten_and_concat(parameters, get_gradient)};
}

double compute_max_abs(const Tensor& x) {
    return detail::run_fused(x.numel(), [&] { return amax(abs(x)); }).item();
}

/// `start + step_size * direction`, fused.
Tensor add_scaled(const Tensor& start, const Operand& step_size, const Tensor& direction) {
    return detail::run_fused(start.numel(), [&] { return start + mul(step_size, direction); });
}

}  // namespace

LBFGS::LBFGS(const std::vector<Variable>& parameters, const LBFGSOptions& options)
    : Optimizer("LBFGS", {options.lr}, {}), options_(options) {
    for (const auto& [name, count] :
         {std::pair("max_iter", options.max_iter), std::pair("max_eval", options.max_eval.value_or(1)),
          std::pair("history_size", options.history_size)}) {
        if (count < 1) fail("LBFGS", name, " must be at least 1, not ", count);
    }
    check_setting("tolerance_grad", options.tolerance_grad);
    check_setting("tolerance_change", options.tolerance_change);
    add_param_group(parameters);
}

void LBFGS::check_group(const ParamGroup& group) const {
    if (group.momentum != 0 || group.weight_decay != 0) {
        fail("LBFGS", "momentum and weight_decay must be 0, not ", group.momentum, " and ", group.weight_decay,
             "; add a penalty to the loss instead");
    }
}

void LBFGS::step(const Gradients& /*gradients*/) {
    fail("LBFGS", "step requires a closure that returns the loss, since it evaluates the loss repeatedly");
}

Tensor LBFGS::step(const std::function<Tensor()>& closure) {
    if (param_groups().size() != 1) fail("LBFGS", "only one parameter group is supported, not ", param_groups().size());
    const detail::LocalPause no_grad;
    const auto [first_loss, first_gradient] = compute_loss_and_gradient(parameters(), closure);
    LinePoint current{0, first_loss.item(), 0, first_gradient};
    const double tolerance = options_.tolerance_change;
    const Index max_eval = options_.max_eval.value_or(options_.max_iter + options_.max_iter / 4);
    Index evaluation_count = 1;

    for (Index iteration = 1; iteration <= options_.max_iter; ++iteration) {
        const double max_gradient = compute_max_abs(current.gradient);
        if (!std::isfinite(max_gradient) || !std::isfinite(current.loss)) {
            fail("LBFGS", "the loss is ", current.loss, " and its largest gradient magnitude is ", max_gradient,
                 "; both must be finite");
        }
        if (max_gradient <= options_.tolerance_grad) break;

        History history = history_;
        const bool is_first_iteration = !history.step.defined();
        if (!is_first_iteration) update_history(history, current.gradient);
        const Tensor direction = compute_direction(history.corrections, current.gradient);
        const double step_size = is_first_iteration ? lr() * std::min(1.0, 1 / norm(current.gradient, 1).item()) : lr();
        const LinePoint origin{0, current.loss, dot(current.gradient, direction).item(), current.gradient};
        if (origin.derivative > -tolerance) {
            history_ = {std::move(history.corrections), step_size * direction, origin.gradient};
            break;
        }

        const Tensor start = flatten_parameters(parameters());
        const std::vector<Tensor> weights(parameters().begin(), parameters().end());
        const auto evaluate = [&](double trial_step_size) {
            assign_parameters(parameters(), add_scaled(start, trial_step_size, direction));
            ++evaluation_count;
            const auto [loss, gradient] = compute_loss_and_gradient(parameters(), closure);
            return LinePoint{trial_step_size, loss.item(), dot(gradient, direction).item(), gradient};
        };
        try {
            if (options_.line_search_fn == LineSearch::strong_wolfe) {
                // Allows at least one retry. Otherwise the search could never leave a point whose first trial step is
                // too long.
                const SearchLimits limits{std::max<Index>(max_eval - evaluation_count, 1),
                                          1e-9 / compute_max_abs(direction)};
                current = search_strong_wolfe(evaluate, origin, step_size, limits);
            } else if (iteration < options_.max_iter) {
                current = evaluate(step_size);
            } else {
                current.step_size = step_size;  // the next call evaluates this point, possibly on other data
            }
            const Tensor step = current.step_size * direction;
            assign_parameters(parameters(), start + step);
            history_ = {std::move(history.corrections), step, origin.gradient};
        } catch (...) {
            assign_parameters(parameters(), weights);
            throw;
        }

        if (evaluation_count >= max_eval || compute_max_abs(history_.step) <= tolerance) break;
        if (std::abs(current.loss - origin.loss) < tolerance) break;
    }
    return first_loss;
}

void LBFGS::update_history(History& history, const Tensor& gradient) const {
    const Tensor gradient_change = gradient - history.gradient;
    const Tensor curvature = dot(history.step, gradient_change);
    if (!(curvature.item() > 1e-10)) return;  // the Hessian must stay positive definite
    std::vector<Correction>& corrections = history.corrections;
    corrections.push_back({history.step, gradient_change, curvature});
    corrections.erase(corrections.begin(),
                      corrections.end() - std::min<Index>(std::ssize(corrections), options_.history_size));
}

Tensor LBFGS::compute_direction(const std::vector<Correction>& corrections, const Tensor& gradient) {
    Tensor direction = -gradient;
    if (corrections.empty()) return direction;
    std::vector<Tensor> alphas(corrections.size());
    for (std::size_t i = corrections.size(); i-- > 0;) {
        alphas[i] = dot(corrections[i].step, direction) / corrections[i].curvature;
        direction = add_scaled(direction, -alphas[i], corrections[i].gradient_change);
    }
    direction *=
        corrections.back().curvature / dot(corrections.back().gradient_change, corrections.back().gradient_change);
    for (std::size_t i = 0; i < corrections.size(); ++i) {
        direction =
            add_scaled(direction, alphas[i] - dot(corrections[i].gradient_change, direction) / corrections[i].curvature,
                       corrections[i].step);
    }
    return direction;
}

State LBFGS::state() const {
    State state = Optimizer::state();
    state["moves"] = tensor(std::ssize(history_.corrections));
    for (std::size_t i = 0; i < history_.corrections.size(); ++i) {
        state[make_state_key("moves", i, "step")] = history_.corrections[i].step;
        state[make_state_key("moves", i, "change")] = history_.corrections[i].gradient_change;
    }
    if (history_.step.defined()) {
        state["last_step"] = history_.step;
        state["last_gradient"] = history_.gradient;
    }
    return state;
}

void LBFGS::load_state(const State& state) {
    const detail::LocalPause no_grad;
    StateReader reader("LBFGS", state);
    const Tensor flat_parameters = flatten_parameters(parameters());
    const auto read_vector = [&](const std::string& key) {
        return reader.read_tensor(key, flat_parameters.shape(), flat_parameters.dtype());
    };
    History history;
    const auto count = static_cast<std::size_t>(reader.read_count("moves"));
    for (std::size_t i = 0; i < count; ++i) {
        const Tensor step = read_vector(make_state_key("moves", i, "step"));
        const Tensor gradient_change = read_vector(make_state_key("moves", i, "change"));
        history.corrections.push_back({step, gradient_change, dot(step, gradient_change)});
    }
    if (count > 0 || state.contains("last_step")) {
        history.step = read_vector("last_step");
        history.gradient = read_vector("last_gradient");
    }
    Optimizer::load_state(reader.get_unread_entries());
    history_ = std::move(history);
}

}  // namespace xg::optim
