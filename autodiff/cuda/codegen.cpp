// Generates a job's source. Each value is an array in registers, and each step is an unrolled loop over those arrays.
#include <xgrad/autodiff/cuda/codegen.hpp>
#include <xgrad/autodiff/cuda/kernel_registry.hpp>
#include <xgrad/autodiff/cuda/tiling.hpp>

#include <format>
#include <map>

namespace xg::detail::cuda {
namespace {

/// Whether every index and offset fits in `int`, with a margin for tiles that extend past the end.
bool can_use_32_bit_indices(const Job& job) {
    constexpr Index limit = Index{1} << 30;
    for (const Step& step : job.steps) {
        for (const Operand& operand : step.operands) {
            if (std::max(compute_offset_range(operand.layout), operand.layout.element_count) >= limit) return false;
        }
    }
    return true;
}

class FusedJobEmitter {
public:
    FusedJobEmitter(const Job& job, ArgumentList& arguments)
        : constraints_(*job.constraints), arguments_(arguments), tiling_(choose_tiling(job, arguments)) {
        for (const Step& step : job.steps) {
            if (step.get_kind() == PrimitiveKind::elementwise) add_elementwise(step);
            if (step.get_kind() == PrimitiveKind::reduce) add_reduction(step);
            if (step.get_kind() == PrimitiveKind::standalone) add_standalone(step);
            if (step.get_kind() == PrimitiveKind::matmul)
                body_ += std::format("{}, {});\n", tiling_.matmul_call_prefix, add_output(step, 0, per_element).name);
        }
    }

    /// All stores come last, so that no possible alias delays a load. All threads of a segment load a per-segment
    /// input that one of them may overwrite in place, so a barrier then precedes the stores.
    CodeFragment get_code() const {
        CodeFragment code = tiling_.declaration;
        code.source += '\n' + prologue_ + body_ + (has_per_segment_load_ ? "__syncthreads();\n" : "") + stores_;
        return code;
    }

private:
    /// The source fragments for a value of which a thread has several elements, or one for its segment.
    struct Granularity {
        std::string_view loop_header;
        std::string_view subscript;
        std::string_view index;
        std::string_view store_condition;
    };
    static constexpr Granularity per_element{"XGRAD_FOR_EACH_ELEMENT ", "[e]", "tile.get_index(e)", "tile.is_valid(e)"};
    static constexpr Granularity per_segment{"", "", "tile.segment_index", "tile.is_segment_leader"};

    struct LocalVariable {
        std::string emit_element() const { return name + std::string(granularity->subscript); }

        std::string name;
        const Granularity* granularity;
    };

    struct Load {
        const Operand* operand;
        Shape shape;
        LocalVariable variable;
    };

    const Granularity& get_granularity(const Shape& shape) const {
        return shape.numel() == constraints_.element_count ? per_element : per_segment;
    }

    LocalVariable declare_variable(DType dtype, const Granularity& granularity) {
        LocalVariable variable{std::format("v{}", variable_count_++), &granularity};
        prologue_ += std::format("{} {}{};\n", get_type_name(dtype), variable.name,
                                 &granularity == &per_element ? std::format("[{}]", tiling_.elements_per_thread) : "");
        return variable;
    }

    /// The variable that holds `operand` broadcast to `shape`. It is loaded, unless an earlier step has it.
    LocalVariable load_input(const Operand& operand, const Shape& shape) {
        if (const auto output = outputs_.find(operand.base_slot); output != outputs_.end()) return output->second;
        for (const Load& load : loads_) {
            if (load.operand->address_slot == operand.address_slot && load.operand->layout == operand.layout &&
                load.shape == shape)
                return load.variable;
        }
        const Granularity& granularity = get_granularity(shape);
        const LocalVariable variable = declare_variable(operand.layout.dtype, granularity);
        has_per_segment_load_ |= &granularity == &per_segment;
        // The matmul hides the latency of a load that precedes it, at the cost of registers.
        const bool is_hoisted =
            &granularity == &per_segment || (constraints_.has_matmul && tiling_.elements_per_thread <= 4);
        (is_hoisted ? prologue_ : body_) +=
            std::format("{}{} = {};\n", granularity.loop_header, variable.emit_element(),
                        arguments_.emit_element(operand, shape, granularity.index));
        return loads_.emplace_back(&operand, shape, variable).variable;
    }

    /// Declares the variable for an output, and its store unless the output is local.
    LocalVariable add_output(const Step& step, std::size_t output_index, const Granularity& granularity) {
        const Operand& operand = step.operands[step.input_count + output_index];
        const LocalVariable variable = declare_variable(operand.layout.dtype, granularity);
        if (!operand.is_local) {
            stores_ += std::format("{}if ({}) {} = {};\n", granularity.loop_header, granularity.store_condition,
                                   arguments_.emit_element(operand, operand.layout.shape, granularity.index),
                                   variable.emit_element());
        }
        return outputs_[operand.base_slot] = variable;
    }

    void add_reduction(const Step& step) {
        const LocalVariable input = load_input(step.operands[0], step.get_layout(0).shape);
        body_ += std::format("{} = tile.reduce<{}>({});\n", add_output(step, 0, per_segment).name,
                             get_struct_name(step.op), input.name);
    }

    void add_standalone(const Step& step) {
        const Granularity& granularity = get_granularity(step.get_output_layout().shape);
        body_ += std::format("{}{} = {};\n", granularity.loop_header, add_output(step, 0, granularity).emit_element(),
                             get_kernel_info(step.op).emit_element(step, granularity.index, arguments_));
    }

    void add_elementwise(const Step& step) {
        const Layout& output = step.get_output_layout();
        const Granularity& granularity = get_granularity(output.shape);
        const std::string call = step.is<primitives::Copy>()
                                     ? std::format("Lane<{0}>(convert<{0}>({1}))", get_type_name(output.dtype),
                                                   load_input(step.operands[0], output.shape).emit_element())
                                     : emit_formula_call(step);
        body_ += std::format("{}{{ const auto y = {};", granularity.loop_header, call);
        const std::size_t output_count = step.operands.size() - step.input_count;
        for (std::size_t i = 0; i < output_count; ++i) {
            body_ += std::format(" {} = y{}.value;", add_output(step, i, granularity).emit_element(),
                                 output_count > 1 ? std::format("[{}]", i) : "");
        }
        body_ += " }\n";
    }

    std::string emit_formula_call(const Step& step) {
        const PrimitiveInfo& primitive = get_primitive(step.op);
        const DType last_dtype = step.get_layout(step.input_count - 1).dtype;
        const std::string_view lane_type = get_type_name(last_dtype == boolean ? f32 : last_dtype);
        std::string operand_list;
        for (std::size_t i = 0; i < step.input_count; ++i) {
            if (i > 0) operand_list += ", ";
            if (primitive.has_coefficients && i + 1 == step.input_count) {
                operand_list += std::format("as_coefficients<{}>({})", get_struct_name(step.op),
                                            arguments_.emit_pointer(step.operands[i]));
            } else {
                operand_list +=
                    std::format("{}<{}>{{{}}}", has_input_bit(primitive.boolean_inputs, i) ? "Mask" : "Lane", lane_type,
                                load_input(step.operands[i], step.get_output_layout().shape).emit_element());
            }
        }
        return std::format("{}::formula({})", get_struct_name(step.op), operand_list);
    }

    FusionConstraints constraints_;
    ArgumentList& arguments_;
    Tiling tiling_;
    std::map<int, LocalVariable> outputs_;  // by base slot
    std::vector<Load> loads_;
    int variable_count_ = 0;
    bool has_per_segment_load_ = false;
    std::string prologue_;
    std::string body_;
    std::string stores_;
};

}  // namespace

CodeFragment emit_job(const Job& job, ArgumentList& arguments) {
    const Step& first_step = job.steps.front();
    CodeFragment code = job.constraints ? FusedJobEmitter(job, arguments).get_code()
                                        : get_kernel_info(first_step.op).emit_block(first_step, arguments);
    code.source = std::format("using I = {};\nconst I block = job_block_index;\n{}\n",
                              can_use_32_bit_indices(job) ? "int" : "Index", code.source);
    return code;
}

}  // namespace xg::detail::cuda
