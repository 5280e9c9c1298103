#include <xgrad/autodiff/runtime/hooks.hpp>
#include <xgrad/autodiff/runtime/observer.hpp>

namespace xg::detail {

Observer::Observer() : outer_(get_context().observer) {
    ExecutionContext& context = get_context();
    if (context.mode == ExecutionMode::deferred) {
        flush_trace(*context.trace);
        context.mode = ExecutionMode::eager;
    }
    context.observer = this;
}

Observer::~Observer() {
    ExecutionContext& context = get_context();
    Observer** link = &context.observer;
    while (*link != nullptr && *link != this) link = &(*link)->outer_;
    if (*link == this) *link = outer_;
    if (context.observer == nullptr && context.trace != nullptr && context.mode == ExecutionMode::eager)
        context.mode = ExecutionMode::deferred;
}

}  // namespace xg::detail
