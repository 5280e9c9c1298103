#include <xgrad/autodiff/runtime/execution_context.hpp>
#include <xgrad/autodiff/support/error.hpp>
#include <xgrad/nn/member_check.hpp>

#include <algorithm>
#include <atomic>
#include <mutex>

namespace xg::detail {
namespace {

/// Tracking allocates, so this bounds its cost for a layer whose reads differ on every call.
constexpr std::uint32_t max_tracked_call_count = 64;

constinit thread_local bool allows_unlisted = false;
/// Guards every `MemberCheckState::listed_ids`.
constinit std::mutex listed_ids_mutex;

// Threads may share a module. A lost update only repeats or postpones a check.
template <class T>
T load_relaxed(T& field) {
    return std::atomic_ref(field).load(std::memory_order_relaxed);
}
template <class T>
void store_relaxed(T& field, std::type_identity_t<T> value) {
    std::atomic_ref(field).store(value, std::memory_order_relaxed);
}

/// Returns the sorted ids of `root`, its submodules and their Variables. Each module keeps the longest list that it
/// has been part of, which is that of its outermost parent.
std::shared_ptr<const std::vector<TensorId>> update_listed_ids(nn::Module& root) {
    struct IdCollector final : nn::Visitor {
        void operator()(std::string_view /*name*/, nn::Module& module) override {
            states.push_back(&module.get_member_check_state());
            ids.push_back(states.back()->id);
            module.members(*this);
        }
        void operator()(std::string_view /*name*/, const Variable& variable) override {
            if (variable.defined()) ids.push_back(variable.id());
        }

        std::vector<MemberCheckState*> states;
        std::vector<TensorId> ids;
    } collector;
    collector("", root);
    std::ranges::sort(collector.ids);
    auto ids = std::make_shared<const std::vector<TensorId>>(std::move(collector.ids));
    const std::lock_guard lock(listed_ids_mutex);
    for (MemberCheckState* state : collector.states) {
        if (!state->listed_ids || state->listed_ids->size() <= ids->size()) state->listed_ids = ids;
    }
    return ids;
}

/// Whether `root`, or a module that contains it, lists the Variable or module `id`.
bool is_listed(nn::Module& root, TensorId id) {
    {
        const std::lock_guard lock(listed_ids_mutex);
        const auto& ids = root.get_member_check_state().listed_ids;
        if (ids && std::ranges::binary_search(*ids, id)) return true;
    }
    return std::ranges::binary_search(*update_listed_ids(root), id);  // the members may have changed
}

}  // namespace

constinit thread_local ModuleCall* ModuleCall::current = nullptr;

MemberCheckState::MemberCheckState() : id(make_tensor_id()) {}

void register_members(nn::Module& root, std::size_t variable_count) {
    std::size_t& registered_count = root.get_member_check_state().registered_variable_count;
    if (load_relaxed(registered_count) == variable_count) return;
    update_listed_ids(root);
    store_relaxed(registered_count, variable_count);
}

Tensor ModuleCall::run_forward(nn::Layer& layer, const Tensor& x) {
    if (allows_unlisted) return layer.forward(x);
    if (current != nullptr) {
        if (layer.is_training() && (current->tracking_ || !current->root_.is_training())) current->check_mode(layer);
        return layer.forward(x);
    }
    ModuleCall call(layer, "forward");
    return is_recording_forward_pass() ? call.run_recorded_forward(layer, x) : layer.forward(x);
}

/// Tracks the first call. Later calls only hash their reads, and a new hash turns tracking on again until a tracked
/// call has read other Variables too.
Tensor ModuleCall::run_recorded_forward(nn::Layer& layer, const Tensor& x) {
    MemberCheckState& state = layer.get_member_check_state();
    const TapePosition start;
    const std::uint32_t tracked_call_count = load_relaxed(state.tracked_call_count);
    if (tracked_call_count >= max_tracked_call_count) return layer.forward(x);

    const bool is_tracked = load_relaxed(state.is_check_due);
    if (is_tracked) track_reads();
    Tensor result = layer.forward(x);
    if (is_tracked) {
        check_reads(result);
        store_relaxed(state.tracked_call_count, tracked_call_count + 1);
    }
    const std::optional<std::uint64_t> read_hash = start.hash_variable_reads();
    if (read_hash && *read_hash != load_relaxed(state.checked_read_hash)) {
        if (is_tracked) store_relaxed(state.checked_read_hash, *read_hash);
        store_relaxed(state.is_check_due, !is_tracked);
    }
    return result;
}

void ModuleCall::track_reads() {
    update_listed_ids(root_);  // allocates now, before the call changes any state
    tracking_ = std::make_unique<Tracking>();
}

template <class... Parts>
void ModuleCall::fail_unlisted(const Parts&... parts) const {
    if (option_ == nullptr) fail(function_name_, parts...);
    fail(function_name_, parts..., OptionHint{option_, "true", "if that is intended"});
}

void ModuleCall::check_reads(const Tensor& result) {
    const std::unique_ptr<Tracking> tracking = std::move(tracking_);
    if (allows_unlisted || !result.defined()) return;
    for (std::size_t i = 0; i < tracking->reads.size(); ++i) {
        const auto contains_index = [i](const auto& range) { return range.first <= i && i < range.second; };
        if (std::ranges::any_of(tracking->allowed_ranges, contains_index)) continue;
        const auto [variable, is_assigned, is_local] = tracking->reads.get_read(i);
        // An assigned local Variable is temporary state, as in an inner optimization.
        const bool must_be_listed = is_assigned ? is_floating(variable.dtype()) && !is_local : variable.trainable();
        if (!must_be_listed || is_listed(root_, variable.id())) continue;
        if (!tracking->reads.has_path(variable, result)) continue;
        fail_unlisted("the result depends on a Variable of shape ", variable.shape(),
                      " that the model's members() does not list, so it would be neither trained nor saved; list it, ",
                      "or run a fixed model under xg::Pause or nn::AllowUnlisted");
    }
}

/// `layer` is in training mode.
void ModuleCall::check_mode(const nn::Layer& layer) const {
    if (!layer.depends_on_mode() || (root_.is_training() && !has_active_tape())) return;
    if (is_listed(root_, layer.get_member_check_state().id)) return;
    fail_unlisted(
        "the model calls a dropout, noise or batch norm layer that its members() does not list, so that layer stays in "
        "training mode after eval(); list it, put it in eval mode, or call it under nn::AllowUnlisted");
}

}  // namespace xg::detail

namespace xg::nn {

using detail::ModuleCall;

AllowUnlisted::AllowUnlisted() : was_allowed_(detail::allows_unlisted) {
    if (auto* const tracking = ModuleCall::get_current_tracking(); tracking != nullptr && !was_allowed_)
        tracking->allowed_ranges.emplace_back(tracking->reads.size(), SIZE_MAX);
    detail::allows_unlisted = true;
}

AllowUnlisted::~AllowUnlisted() {
    detail::allows_unlisted = was_allowed_;
    auto* const tracking = ModuleCall::get_current_tracking();
    if (tracking != nullptr && !was_allowed_ && !tracking->allowed_ranges.empty())
        tracking->allowed_ranges.back().second = tracking->reads.size();
}

}  // namespace xg::nn
