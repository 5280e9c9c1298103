#include <xgrad/autodiff/backward/backward_pass.hpp>
#include <xgrad/autodiff/backward/batched_rules.hpp>
#include <xgrad/autodiff/backward/deferred_gradients.hpp>
#include <xgrad/autodiff/ir/primitive_list.hpp>
#include <xgrad/autodiff/ops/elementwise.hpp>
#include <xgrad/autodiff/runtime/auto_fusion.hpp>
#include <xgrad/autodiff/runtime/dispatch.hpp>

#include <numeric>

namespace xg::detail {
namespace {

class BackwardPass {
public:
    using Entry = Recording::Entry;

    /// Assigns an adjoint slot to each source, in order, and then to each value that depends on a source.
    BackwardPass(Recording& recording, std::span<const TensorId> source_ids)
        : recording_(recording), slots_(recording.entries().size() + source_ids.size()) {
        for (const TensorId source_id : source_ids) {
            has_repeated_source_ |= slots_.find_or_add(source_id, source_count_) != source_count_;
            ++source_count_;
        }
        int slot_count = source_count_;
        PoolVector<const Entry*> small_matmuls;
        for (Entry& entry : recording.entries()) {
            entry.result.adjoint_slot = no_slot;
            if (!assign_input_slots(entry)) continue;
            // All reads of a Variable share its adjoint, except a read that is itself a source.
            const int variable_slot =
                entry.op == op_id<primitives::ReadVariable> ? recording.get_inputs(entry)[0].adjoint_slot : no_slot;
            const int slot =
                slots_.find_or_add(entry.result.id(), variable_slot != no_slot ? variable_slot : slot_count++);
            if (slot != variable_slot) entry.result.adjoint_slot = slot;
            if (is_small_batch_matmul(entry)) small_matmuls.push_back(&entry);
        }
        adjoints_.resize(static_cast<std::size_t>(slot_count));
        for (const Entry* matmul : small_matmuls) {
            for (const RecordedValue& input : recording.get_inputs(*matmul).subspan(1)) {
                if (input.adjoint_slot != no_slot) ++get_adjoint(input.adjoint_slot).small_matmul_count;
            }
        }
    }

    void run(const Tensor& result, Tensor upstream, bool consume) {
        is_batched_ = upstream.dim() > result.dim();
        accumulate(slots_.find(result.id()), std::move(upstream));
        const std::span<Entry> entries = recording_.entries();
        for (auto entry = entries.rbegin(); entry != entries.rend();) {
            // Consecutive fusible rules run through one plan. The length is limited because the plan's inputs stay
            // alive until it ends.
            constexpr Index max_fused_entries = 32;
            auto end = entry;
            Index element_count = 0;
            while (end != entries.rend() && end - entry < max_fused_entries && is_fusible(*end))
                element_count = std::max(element_count, count_rule_elements(*end++));
            if (end == entry) ++end;
            run_fused(element_count, [&] {
                for (; entry != end; ++entry) {
                    if (entry->result.adjoint_slot != no_slot) propagate(*entry);
                    if (consume) release(*entry);
                }
            });
        }
    }

    /// A source's gradient. It gets a new id, because a rule may return the same tensor for several inputs.
    Tensor take_gradient(TensorId source_id) {
        Tensor& gradient = get_gradient(slots_.find(source_id));
        if (!gradient.defined()) return {};
        if (has_repeated_source_ || is_recording()) return pass_through(gradient);
        return std::move(gradient).with_id(make_tensor_id());
    }

private:
    struct Adjoint {
        Tensor total;
        int small_matmul_count = 0;    ///< how many small-batch matmuls use the value as their weight or bias
        int deferred_index = no_slot;  ///< in `deferred_`
    };

    static bool is_fusible(const Entry& entry) {
        const PrimitiveKind kind = get_primitive(entry.op).kind;
        return entry.result.adjoint_slot == no_slot ||
               (!entry.is_custom() && kind != PrimitiveKind::matmul && kind != PrimitiveKind::standalone);
    }

    /// The number of elements that the derivative rule of `entry` works on.
    Index count_rule_elements(const Entry& entry) const {
        if (entry.result.adjoint_slot == no_slot) return 0;
        const bool is_reduction = get_primitive(entry.op).kind == PrimitiveKind::reduce;
        const RecordedValue& largest = is_reduction ? recording_.get_inputs(entry)[0] : entry.result;
        const std::span<const Index> sizes = largest.get_shape(recording_.shape_pool().data());
        return std::accumulate(sizes.begin(), sizes.end(), Index{1}, std::multiplies());
    }

    /// Whether `entry` multiplies a matrix with so few rows that its weight's gradient is a matmul with a small K.
    bool is_small_batch_matmul(const Entry& entry) const {
        constexpr Index max_row_count = 128;
        if (entry.op != op_id<primitives::Matmul> || entry.params.as<MatmulParams>().transpose_a) return false;
        const std::span<const Index> sizes = entry.result.get_shape(recording_.shape_pool().data());
        return sizes.size() == 2 && sizes[0] <= max_row_count;
    }

    Adjoint& get_adjoint(int slot) { return adjoints_[static_cast<std::size_t>(slot)]; }

    /// The gradient accumulated so far, including deferred contributions.
    Tensor& get_gradient(int slot) {
        Adjoint& adjoint = get_adjoint(slot);
        if (adjoint.deferred_index != no_slot && !get_deferred(slot).empty())
            accumulate(slot, get_deferred(slot).take_sum());
        return adjoint.total;
    }

    DeferredGradients& get_deferred(int slot) {
        int& index = get_adjoint(slot).deferred_index;
        if (index == no_slot) {
            index = static_cast<int>(deferred_.size());
            deferred_.emplace_back();
        }
        return deferred_[static_cast<std::size_t>(index)];
    }

    void defer(int slot, DeferredGradients::Contribution contribution) {
        if (!get_deferred(slot).can_add(contribution)) accumulate(slot, get_deferred(slot).take_sum());
        get_deferred(slot).add(std::move(contribution));
    }

    /// Defers the gradient that `context` describes, if it is of a kind that is cheaper to sum in bulk.
    bool try_defer(const Entry& entry, const BackwardContext& context, int slot) {
        using enum DeferredGradients::Kind;
        constexpr int min_matmul_count = 6;
        if (entry.op == op_id<primitives::Slice>) {
            const auto [axis, start, step] = context.get_params<SliceParams>();
            if (step != 1) return false;
            defer(slot, {.kind = slice,
                         .upstream = context.upstream,
                         .axis = static_cast<int>(axis),
                         .start = start,
                         .axis_size = context.input_shape(0)[axis]});
            return true;
        }
        if (context.input_index == 0 || get_adjoint(slot).small_matmul_count < min_matmul_count ||
            !is_small_batch_matmul(entry))
            return false;
        const auto params = context.get_params<MatmulParams>();
        if (context.input_index == 2) {
            defer(slot, {bias, context.upstream});
        } else {
            defer(slot, {params.transpose_b ? transposed_weight : weight, context.upstream, context.input(0),
                         params.allow_bf16});
        }
        return true;
    }

    /// Looks up the adjoint slots of the inputs of `entry`. Returns whether any has one.
    bool assign_input_slots(const Entry& entry) {
        if (!is_floating(entry.dtype)) return false;
        bool needs_gradient = false;
        std::size_t index = 0;
        for (RecordedValue& input : recording_.get_inputs(entry)) {
            const bool is_differentiable = is_differentiable_input(entry.op, entry.dtype, index++);
            input.adjoint_slot = is_differentiable ? slots_.find(input.id()) : no_slot;
            needs_gradient |= input.adjoint_slot != no_slot;
        }
        return needs_gradient;
    }

    void accumulate(int slot, Tensor gradient) {
        if (slot == no_slot || !gradient.defined()) return;
        Tensor& total = get_adjoint(slot).total;
        if (total.defined() && gradient.device() != total.device()) gradient = gradient.to(total.device());
        total = total.defined() ? total + gradient : std::move(gradient);
    }

    void propagate(const Entry& entry) {
        Tensor& accumulated = get_gradient(entry.result.adjoint_slot);
        if (!accumulated.defined()) return;
        Tensor upstream = entry.result.adjoint_slot < source_count_ ? accumulated : std::move(accumulated);
        const std::span<const RecordedValue> inputs = recording_.get_inputs(entry);
        if (entry.op == op_id<primitives::ReadVariable>) return accumulate(inputs[0].adjoint_slot, std::move(upstream));
        const ScopedValue name_scope(get_context().backward_op_name, recording_.get_name(entry));
        // A rule runs on the device on which its op ran, wherever the result was moved afterwards.
        const ScopedValue device_scope(get_context().device, entry.device);
        if (upstream.device() != entry.device) upstream = upstream.to(entry.device);
        if (entry.is_custom()) return propagate_custom(entry, upstream);

        const PrimitiveInfo& primitive = get_primitive(entry.op);
        const bool is_elementwise = primitive.kind == PrimitiveKind::elementwise;
        BackwardContext context{
            upstream, 0, entry.op, entry.params, inputs.data(), entry.result, recording_.shape_pool().data()};
        for (const RecordedValue& input : inputs) {
            const int slot = input.adjoint_slot;
            if (slot != no_slot && is_batched_) {
                accumulate(slot, compute_batched_gradient(context));
            } else if (slot != no_slot && (is_elementwise || !try_defer(entry, context, slot))) {
                Tensor gradient = primitive.gradient(context);
                if (is_elementwise) gradient = context.unbroadcast(std::move(gradient));
                accumulate(slot, std::move(gradient));
            }
            ++context.input_index;
        }
    }

    void propagate_custom(const Entry& entry, const Tensor& upstream) {
        const std::span<RecordedValue> inputs = recording_.get_inputs(entry);
        std::vector<bool> needs_gradient;
        for (const RecordedValue& input : inputs) needs_gradient.push_back(input.adjoint_slot != no_slot);
        std::vector<Tensor> gradients = recording_.get_custom_rule(entry)->compute_gradients(upstream, needs_gradient);
        for (std::size_t i = 0; i < inputs.size(); ++i) accumulate(inputs[i].adjoint_slot, std::move(gradients[i]));
    }

    void release(Entry& entry) {
        entry.result.release();
        for (RecordedValue& input : recording_.get_inputs(entry)) input.release();
        if (entry.is_custom()) recording_.get_custom_rule(entry).reset();
    }

    Recording& recording_;
    SlotMap slots_;  // from tensor id to index in `adjoints_`
    PoolVector<Adjoint> adjoints_;
    PoolVector<DeferredGradients> deferred_;
    int source_count_ = 0;
    bool has_repeated_source_ = false;
    bool is_batched_ = false;
};

}  // namespace

void run_backward(Recording& recording, BackwardRequest&& request) {
    BackwardPass pass(recording, request.source_ids);
    pass.run(request.result, std::move(request.upstream), request.consume);
    for (std::size_t i = 0; i < request.source_ids.size(); ++i)
        request.gradients[i] = pass.take_gradient(request.source_ids[i]);
}

}  // namespace xg::detail
