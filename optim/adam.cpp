#include <xgrad/autodiff/ops/fused.hpp>
#include <xgrad/optim/adam.hpp>

namespace xg::optim {

Adam::Adam(std::string_view name, const std::vector<Variable>& parameters, const AdamOptions& options)
    : Optimizer(name, {options.lr, options.betas[0], options.weight_decay}, get_buffer_specs(options)),
      beta2_(options.betas[1]),
      eps_(options.eps),
      amsgrad_(options.amsgrad),
      decoupled_(options.decoupled_weight_decay) {
    for (const double beta : options.betas) check_setting("each of betas", beta, 1);
    check_setting("eps", eps_);
    describe_options({{"betas[1]", beta2_},
                      {"eps", eps_},
                      {"amsgrad", amsgrad_ ? 1 : 0},
                      {"decoupled_weight_decay", decoupled_ ? 1 : 0}});
    add_param_group(parameters);
}

std::vector<Optimizer::Buffer> Adam::get_buffer_specs(const AdamOptions& options) {
    std::vector<Buffer> buffers{{.name = "exp_avg"}, {.name = "exp_avg_sq"}};
    if (options.amsgrad) buffers.push_back({.name = "max_exp_avg_sq"});
    return buffers;
}

void Adam::check_group(const ParamGroup& group) const { check_setting("momentum (betas[0])", group.momentum, 1); }

void Adam::step(const Gradients& gradients) {
    update(gradients, [&](const ParamGroup& group, DType dtype, Index step) {
        const AdamStep::Settings settings{group.lr, group.momentum, beta2_, eps_, group.weight_decay, decoupled_, step};
        return [this, fused_step = AdamStep(settings, dtype)](const Variable& weight, const Buffers& buffers,
                                                              const Tensor& gradient) {
            if (amsgrad_) return fused_step(weight, buffers[0], buffers[1], buffers[2], gradient);
            fused_step(weight, buffers[0], buffers[1], gradient);
        };
    });
}

}  // namespace xg::optim
