#include <xgrad/autodiff/support/error.hpp>
#include <xgrad/optim/registration.hpp>

#include <algorithm>
#include <mutex>

namespace xg::detail {
namespace {

constinit std::mutex registrations_mutex;
constinit OptimizerRegistration* first_registration = nullptr;

}  // namespace

OptimizerRegistration::OptimizerRegistration() {
    const std::lock_guard lock(registrations_mutex);
    next_ = std::exchange(first_registration, this);
}

OptimizerRegistration::~OptimizerRegistration() {
    const std::lock_guard lock(registrations_mutex);
    OptimizerRegistration** link = &first_registration;
    while (*link != this) link = &(*link)->next_;
    *link = next_;
}

void OptimizerRegistration::set_parameters(const std::vector<Variable>& parameters) {
    std::vector<TensorId> ids(parameters.size());
    std::ranges::transform(parameters, ids.begin(), &Variable::id);
    std::ranges::sort(ids);
    const std::lock_guard lock(registrations_mutex);
    parameter_ids_ = std::move(ids);
}

void OptimizerRegistration::check_gradients(std::string_view name, const std::vector<Variable>& parameters,
                                            const Gradients& gradients) {
    if (std::ranges::any_of(parameters, [&](const Variable& parameter) { return gradients.contains(parameter); })) {
        has_updated_.store(true, std::memory_order_relaxed);
    } else if (!gradients.empty() && !has_other_recipient(gradients)) {
        fail(name, "none of the ", gradients.size(), " gradients is for one of its ", parameters.size(),
             " parameters, so the step would do nothing; were they computed for another model?");
    }
}

/// An optimizer that has never updated counts once per sender, since its own step may come next. If it has still not
/// updated by the second time, the program passes its gradients to the wrong optimizer.
bool OptimizerRegistration::has_other_recipient(const Gradients& gradients) const {
    const std::lock_guard lock(registrations_mutex);
    for (OptimizerRegistration* other = first_registration; other != nullptr; other = other->next_) {
        const auto is_for_other = [&](const Gradients::Entry& entry) {
            return std::ranges::binary_search(other->parameter_ids_, entry.variable.id());
        };
        if (std::ranges::none_of(gradients, is_for_other)) continue;
        if (other->has_updated_.load(std::memory_order_relaxed)) return true;
        if (std::ranges::contains(other->sender_ids_, id_)) continue;
        other->sender_ids_.push_back(id_);
        return true;
    }
    return false;
}

}  // namespace xg::detail
