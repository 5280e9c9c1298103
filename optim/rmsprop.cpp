#include <xgrad/autodiff/ops/fused.hpp>
#include <xgrad/optim/rmsprop.hpp>

namespace xg::optim {

RMSprop::RMSprop(const std::vector<Variable>& parameters, const RMSpropOptions& options)
    : Optimizer("RMSprop", {options.lr, options.momentum, options.weight_decay}, get_buffer_specs(options)),
      alpha_(options.alpha),
      eps_(options.eps),
      centered_(options.centered) {
    check_setting("alpha", alpha_, 1);
    check_setting("eps", eps_);
    describe_options({{"alpha", alpha_}, {"eps", eps_}, {"centered", centered_ ? 1 : 0}});
    add_param_group(parameters);
}

std::vector<Optimizer::Buffer> RMSprop::get_buffer_specs(const RMSpropOptions& options) {
    std::vector<Buffer> buffers{{.name = "square_avg"}, {.name = "momentum_buffer", .needs_momentum = true}};
    if (options.centered) buffers.push_back({.name = "grad_avg"});
    return buffers;
}

void RMSprop::step(const Gradients& gradients) {
    update(gradients, [&](const ParamGroup& group, DType dtype, Index /*step*/) {
        const RmsStep::Settings settings{group.lr, alpha_, 1 - alpha_, eps_, group.weight_decay, group.momentum};
        return [this, fused_step = RmsStep(settings, dtype)](const Variable& weight, const Buffers& buffers,
                                                             const Tensor& gradient) {
            fused_step(weight, buffers[0], centered_ ? buffers[2] : Variable(), buffers[1], gradient);
        };
    });
}

}  // namespace xg::optim
