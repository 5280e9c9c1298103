#include <xgrad/autodiff/backward/cut_paths.hpp>
#include <xgrad/autodiff/compile/freeze.hpp>
#include <xgrad/autodiff/compile/plan.hpp>
#include <xgrad/autodiff/ops/host.hpp>
#include <xgrad/autodiff/primitives/copy.hpp>
#include <xgrad/autodiff/runtime/no_grad.hpp>
#include <xgrad/autodiff/runtime/transfer.hpp>
#include <xgrad/autodiff/runtime/value_checks.hpp>

namespace xg {

using namespace detail;

struct detail::Snapshot {
    /// An argument or a result.
    struct Port {
        Layout layout;
        int slot;
        Index offset;  ///< from the address of `slot`, in bytes
    };

    Plan plan;
    std::vector<Port> arguments;
    std::vector<Port> results;
    std::vector<Trace::IndexCheck> index_checks;
    std::vector<Ref<Node>> constants;            ///< these references prevent training from overwriting them
    std::vector<Ref<Storage>> packed_constants;  ///< see `Executable::pack_constants`
    IndexedVector<std::byte*> addresses;         ///< of both kinds of constant; null for the other slots
    std::vector<Index> slice_offsets;            ///< one for each of `plan.slices`
};

namespace {

/// Sends this thread's ops to a trace that never runs.
class FreezingScope {
public:
    FreezingScope() = default;
    FreezingScope(const FreezingScope&) = delete;
    FreezingScope& operator=(const FreezingScope&) = delete;
    ~FreezingScope() {
        trace.rollback();
        // An observer that was opened in this scope may outlive it.
        get_context().mode = get_context().observer != nullptr ? ExecutionMode::eager : previous_mode_;
    }

    Trace trace;

private:
    LocalPause pause_;
    ScopedValue<Trace*> trace_scope_{get_context().trace, &trace};
    ExecutionMode previous_mode_ = std::exchange(get_context().mode, ExecutionMode::freezing);
    DeviceScope device_scope_{Device::cpu};
};

template <class Byte>
Buffer<Byte> make_buffer(const Tensor& contiguous) {
    return visit_element_type(contiguous.dtype(), [&]<class T>(T) {
        return Buffer<Byte>(reinterpret_cast<T*>(contiguous.node().data), static_cast<std::size_t>(contiguous.numel()));
    });
}

/// `direction` is "input" or "output".
template <class Byte>
void check_buffers(std::string_view direction, std::span<const Buffer<Byte>> buffers,
                   const std::vector<Snapshot::Port>& ports) {
    if (buffers.size() != ports.size())
        fail("run", "the function has ", ports.size(), ' ', direction, "s, not ", buffers.size());
    for (std::size_t i = 0; i < ports.size(); ++i) {
        const Layout& layout = ports[i].layout;
        if (buffers[i].count == layout.element_count && buffers[i].dtype == layout.dtype) continue;
        fail("run", direction, ' ', i, " must be ", layout.dtype, " of shape ", layout.shape, ", but the buffer holds ",
             buffers[i].count, " of ", buffers[i].dtype);
    }
}

/// Calls `function` on placeholders like `examples`, and marks its results as live.
void trace_function(const Frozen::Function& function, const std::vector<Tensor>& examples, Trace& trace,
                    Snapshot& snapshot) {
    std::vector<Tensor> arguments;
    for (const Tensor& example : examples) {
        if (example.device() != Device::cpu) fail_freezing_on_accelerator(example.device());
        const Tensor& argument = arguments.emplace_back(make_node(example.shape(), example.dtype()), make_tensor_id());
        trace.add_placeholder(argument.node_ref());
        snapshot.arguments.push_back({argument.node().layout, argument.node().slot, 0});
    }
    for (const Tensor& returned : function(arguments)) {
        if (returned.device() != Device::cpu) fail_freezing_on_accelerator(returned.device());
        Tensor result = contiguous(returned);
        // A result that aliases an argument is copied, because an earlier result may overwrite the argument's buffer.
        if (result.node().pending && trace[trace[result.node().slot].base_slot].role == Trace::Role::input)
            result = primitives::Copy::apply(result, result.dtype());
        trace.program().live_slots.emplace_back(trace.find_or_add(result.node_ref()));
    }
    if (trace.program().live_slots.empty()) fail("freeze", "the function returns no tensor");
    snapshot.index_checks = trace.index_checks();
}

/// Moves the plan's outputs into its arena, and fixes the addresses that are the same for every run.
void bind_constants(const Trace& trace, Snapshot& snapshot) {
    Plan& plan = snapshot.plan;
    for (const Plan::Output& output : plan.outputs) {
        plan.temporaries.push_back({output.slot, plan.arena_size});
        plan.arena_size += round_up(trace[output.slot].node->layout.bytes(), block_alignment);
    }
    for (const int slot : trace.program().live_slots) {
        const Node& node = *trace[slot].node;
        const auto view = std::ranges::find(plan.live_views, slot, &Plan::View::slot);
        snapshot.results.push_back(view == plan.live_views.end()
                                       ? Snapshot::Port{node.layout, slot, 0}
                                       : Snapshot::Port{node.layout, view->base_slot, node.offset});
    }
    snapshot.addresses.resize(static_cast<std::size_t>(plan.slot_count));
    for (const int slot : plan.inputs) {
        if (!trace[slot].node->pending)
            snapshot.addresses[slot] = snapshot.constants.emplace_back(trace[slot].node)->data;
    }
    snapshot.packed_constants = plan.executable->pack_constants(snapshot.addresses);
    for (const Plan::View& slice : plan.slices) snapshot.slice_offsets.push_back(trace[slice.slot].node->offset);
}

}  // namespace

class detail::RunnerMemory {
public:
    explicit RunnerMemory(std::shared_ptr<const Snapshot> snapshot)
        : snapshot_(std::move(snapshot)),
          plan_(snapshot_->plan),
          arena_(plan_.arena_size),
          scratch_(plan_.executable->get_scratch_size()),
          addresses_(snapshot_->addresses) {
        std::ranges::replace(addresses_, nullptr, arena_.data());  // for values that have no elements
        for (const auto& [slot, offset] : plan_.temporaries) addresses_[slot] = arena_.data() + offset;
    }

    void run(std::span<const Runner::Input> inputs, std::span<const Runner::Output> outputs) {
        const Snapshot& snapshot = *snapshot_;
        check_buffers("input", inputs, snapshot.arguments);
        check_buffers("output", outputs, snapshot.results);
        // The cast is safe because jobs never write to their inputs.
        for (std::size_t i = 0; i < inputs.size(); ++i)
            addresses_[snapshot.arguments[i].slot] = const_cast<std::byte*>(inputs[i].data);
        for (const auto& [function_name, description, layout, slot, offset, size] : snapshot.index_checks)
            check_index_range(function_name, description, {&layout, addresses_[slot] + offset}, size);
        for (std::size_t i = 0; i < plan_.slices.size(); ++i) {
            addresses_[plan_.slices[i].slot] = addresses_[plan_.slices[i].base_slot] + snapshot.slice_offsets[i];
        }
        plan_.executable->run_preallocated(addresses_.data(), scratch_.data());
        // Results are copied out last, so an output buffer may also be an input buffer.
        for (std::size_t i = 0; i < outputs.size(); ++i) {
            const auto& [layout, slot, offset] = snapshot.results[i];
            std::copy_n(addresses_[slot] + offset, layout.bytes(), outputs[i].data);
        }
    }

private:
    std::shared_ptr<const Snapshot> snapshot_;
    const Plan& plan_;
    PoolBlock arena_;
    PoolBlock scratch_;
    IndexedVector<std::byte*> addresses_;
};

Runner::Runner(std::shared_ptr<const Snapshot> snapshot)
    : memory_(std::make_unique<RunnerMemory>(std::move(snapshot))) {}
Runner::Runner(Runner&& other) noexcept = default;
Runner& Runner::operator=(Runner&& other) noexcept = default;
Runner::~Runner() = default;

void Runner::run_all(std::span<const Input> inputs, std::span<const Output> outputs) { memory_->run(inputs, outputs); }

Frozen::Frozen(const Function& function, const std::vector<Tensor>& examples, const CompileOptions& options) {
    if (is_freezing()) fail("freeze", "cannot be called from a function that is being frozen");
    if (Trace* const outer_trace = get_context().trace) outer_trace->flush();
    const auto snapshot = std::make_shared<Snapshot>();
    FreezingScope scope;
    trace_function(function, examples, scope.trace, *snapshot);
    snapshot->plan = make_plan(Graph(scope.trace), options);
    bind_constants(scope.trace, *snapshot);
    snapshot_ = snapshot;
}

std::vector<Tensor> Frozen::call(const std::vector<Tensor>& inputs) const {
    const std::vector<Snapshot::Port>& arguments = snapshot_->arguments;
    if (inputs.size() != arguments.size()) fail("Frozen", "takes ", arguments.size(), " inputs, not ", inputs.size());
    std::vector<Tensor> host_inputs;
    std::vector<Runner::Input> input_buffers;
    for (std::size_t i = 0; i < inputs.size(); ++i) {
        const Layout& layout = arguments[i].layout;
        if (inputs[i].shape() != layout.shape) {
            fail("Frozen", "input ", i, " was frozen with shape ", layout.shape, " but has shape ", inputs[i].shape());
        }
        host_inputs.push_back(make_host_readable("Frozen", inputs[i], layout.dtype));
        input_buffers.push_back(make_buffer<const std::byte>(host_inputs.back()));
    }
    std::vector<Tensor> results;
    std::vector<Runner::Output> output_buffers;
    for (const Snapshot::Port& port : snapshot_->results) {
        results.push_back(make_uninitialized(port.layout.shape, port.layout.dtype));
        output_buffers.push_back(make_buffer<std::byte>(results.back()));
    }
    runner().run_all(input_buffers, output_buffers);
    for (const Tensor& result : results) {
        record_cut_path("a Frozen, which is not differentiable; call the original function, or detach the input",
                        inputs, result);
    }
    return results;
}

std::string Frozen::plan() const { return describe_plan(snapshot_->plan); }

}  // namespace xg
