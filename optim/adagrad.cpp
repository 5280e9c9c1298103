#include <xgrad/autodiff/ops/fused.hpp>
#include <xgrad/autodiff/support/error.hpp>
#include <xgrad/optim/adagrad.hpp>

namespace xg::optim {

Adagrad::Adagrad(const std::vector<Variable>& parameters, const AdagradOptions& options)
    : Optimizer("Adagrad", {.lr = options.lr, .weight_decay = options.weight_decay},
                {{.name = "sum", .initial = options.initial_accumulator_value}}),
      lr_decay_(options.lr_decay),
      eps_(options.eps) {
    check_setting("lr_decay", lr_decay_);
    check_setting("initial_accumulator_value", options.initial_accumulator_value);
    check_setting("eps", eps_);
    describe_options(
        {{"lr_decay", lr_decay_}, {"initial_accumulator_value", options.initial_accumulator_value}, {"eps", eps_}});
    add_param_group(parameters);
}

void Adagrad::check_group(const ParamGroup& group) const {
    if (group.momentum != 0)
        detail::fail("Adagrad", "momentum is not supported, so it must be 0, not ", group.momentum);
}

void Adagrad::step(const Gradients& gradients) {
    update(gradients, [&](const ParamGroup& group, DType dtype, Index step) {
        const double lr = group.lr / (1 + static_cast<double>(step - 1) * lr_decay_);
        return [fused_step = RmsStep({lr, 1, 1, eps_, group.weight_decay}, dtype)](
                   const Variable& weight, const Buffers& buffers, const Tensor& gradient) {
            fused_step(weight, buffers[0], {}, {}, gradient);
        };
    });
}

}  // namespace xg::optim
