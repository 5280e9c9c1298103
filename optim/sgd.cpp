#include <xgrad/autodiff/ops/fused.hpp>
#include <xgrad/autodiff/support/error.hpp>
#include <xgrad/optim/sgd.hpp>

namespace xg::optim {

SGD::SGD(const std::vector<Variable>& parameters, const SGDOptions& options)
    : Optimizer("SGD", {options.lr, options.momentum, options.weight_decay},
                {{.name = "momentum_buffer", .needs_momentum = true}}),
      dampening_(options.dampening),
      nesterov_(options.nesterov) {
    check_setting("dampening", dampening_);
    describe_options({{"dampening", dampening_}, {"nesterov", nesterov_ ? 1 : 0}});
    add_param_group(parameters);
}

void SGD::check_group(const ParamGroup& group) const {
    if (nesterov_ && (group.momentum == 0 || dampening_ != 0)) {
        detail::fail("SGD", "nesterov requires momentum > 0 and dampening = 0, not ", group.momentum, " and ",
                     dampening_);
    }
}

void SGD::step(const Gradients& gradients) {
    update(gradients, [&](const ParamGroup& group, DType dtype, Index step) {
        const double dampening = step == 1 ? 0 : dampening_;  // the first velocity is the gradient itself
        return [fused_step = SgdStep({group.lr, group.momentum, dampening, group.weight_decay, nesterov_}, dtype)](
                   const Variable& weight, const Buffers& buffers, const Tensor& gradient) {
            fused_step(weight, buffers[0], gradient);
        };
    });
}

}  // namespace xg::optim
