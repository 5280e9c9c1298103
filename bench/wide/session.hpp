// Times benchmark cases and prints one JSON line per case, from which time_pytorch.py builds the same case in PyTorch.
#pragma once

#include "../../tests/support/samples.hpp"

#include <xgrad/autodiff/runtime/variable.hpp>

#include <filesystem>
#include <functional>
#include <initializer_list>
#include <string>
#include <vector>

namespace wide {

using namespace xg;
using TensorRef = const Tensor&;
using Tensors = std::vector<Tensor>;

/// The prefix of a case name: family/subject/size/dtype/layout. The pass and the mode complete the name.
struct CaseLabel {
    std::string to_string() const;

    std::string family, subject, size;
    DType dtype = f32;
    std::string layout = "contiguous";
};

/// The shape of an input at each benchmark size.
struct ShapesBySize {
    const Shape& get_shape(const CaseLabel& label) const {
        return label.size == "tiny" ? tiny : label.size == "medium" ? medium : large;
    }

    Shape tiny, medium, large;
};

/// A function whose forward and backward passes are timed.
struct TimedFunction {
    std::function<Tensor(const Tensors&)> function;
    Tensors inputs{};
    /// Gradients are computed for the floating-point inputs among the first `source_count`.
    std::size_t source_count = 0;
    std::vector<Variable> parameters{};
};

class Session {
public:
    /// A case runs if its name contains a match for one of the glob patterns in `filters`, or if `filters` is empty.
    /// Each case is repeated for at least `min_seconds`.
    Session(std::filesystem::path scratch_directory, std::vector<std::string> filters, double min_seconds);

    /// Whether the filters select any case with this label.
    bool is_selected(const CaseLabel& label) const;
    /// Returns the selected labels among `sizes` in f32 and f64. The size "medium" has only f32.
    std::vector<CaseLabel> select_labels(const char* family, const char* subject,
                                         std::initializer_list<const char*> sizes) const;
    /// Returns the path of the file `name` in the scratch directory.
    std::string get_scratch_path(std::string_view name) const { return scratch_directory_ / name; }

    /// Times the passes "forward" and "backward". The backward time includes the forward pass.
    void time_function(const CaseLabel& label, const TimedFunction& target) const;
    /// Times one pass in the modes "plain" (eager) and "compiled". `step` must return every tensor that it computes,
    /// or compilation eliminates the computation as dead code.
    void time_pass(const CaseLabel& label, const std::string& pass, const Tensors& inputs,
                   const std::function<Tensors()>& step) const;
    /// Times the pass "call" in the mode "plain" only, for work that `compile` does not apply to.
    void time_eager_call(const CaseLabel& label, const Tensors& inputs, const std::function<Tensors()>& step) const;

private:
    bool is_selected(const std::string& name) const;
    void time_case(const std::string& name, const Tensors& inputs, const std::function<Tensors()>& step) const;

    std::filesystem::path scratch_directory_;
    std::vector<std::string> patterns_;
    double min_seconds_;
};

void time_ops(const Session& session);
void time_layers(const Session& session);
void time_losses(const Session& session);
void time_optimizers(const Session& session);
void time_transforms(const Session& session);
void time_files(const Session& session);
void time_command(const Session& session);

}  // namespace wide
