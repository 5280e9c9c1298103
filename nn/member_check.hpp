// Detects Variables and mode-dependent layers that a module uses but its `members` does not list.
#pragma once

#include <xgrad/autodiff/extension.hpp>
#include <xgrad/autodiff/support/scoped_value.hpp>
#include <xgrad/nn/module.hpp>

namespace xg::detail {

/// Tells `root` and each of its submodules what `root` lists, so that a submodule that is called directly may use a
/// sibling. It does nothing if `variable_count`, the number of Variables of `root`, is the same as at the last call.
void register_members(nn::Module& root, std::size_t variable_count);

/// The scope of a call of `root`, or of a loss of `root`. Layers that are called within it belong to it.
class ModuleCall {
public:
    /// `option` is the option of `function_name` that disables the check, if it has one.
    ModuleCall(nn::Module& root, const char* function_name, const char* option = nullptr)
        : root_(root), function_name_(function_name), option_(option) {}

    /// Calls `layer.forward(x)`, as part of this thread's current call or as a new one.
    static Tensor run_forward(nn::Layer& layer, const Tensor& x);

    /// Starts tracking the reads of Variables, for `check_reads`. A tape must be recording.
    void track_reads();
    /// Throws if `result` depends on an unlisted Variable that is trainable, or that the call has assigned to.
    void check_reads(const Tensor& result);

private:
    friend class nn::AllowUnlisted;

    struct Tracking {
        ReadTracker reads;
        /// The half-open ranges of indices in `reads` that were added within `AllowUnlisted` scopes.
        std::vector<std::pair<std::size_t, std::size_t>> allowed_ranges;
    };

    Tensor run_recorded_forward(nn::Layer& layer, const Tensor& x);
    /// Null unless this thread's current call tracks its reads.
    static Tracking* get_current_tracking() { return current != nullptr ? current->tracking_.get() : nullptr; }
    void check_mode(const nn::Layer& layer) const;
    template <class... Parts>
    [[noreturn]] void fail_unlisted(const Parts&... parts) const;

    static constinit thread_local ModuleCall* current;

    nn::Module& root_;
    const char* function_name_;
    const char* option_;
    ScopedValue<ModuleCall*> scope_{current, this};
    std::unique_ptr<Tracking> tracking_;
};

}  // namespace xg::detail
