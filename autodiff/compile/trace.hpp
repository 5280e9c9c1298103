#pragma once

#include <xgrad/autodiff/compile/program.hpp>
#include <xgrad/autodiff/compile/split_policy.hpp>
#include <xgrad/autodiff/runtime/hooks.hpp>
#include <xgrad/autodiff/support/slot_map.hpp>

namespace xg::detail {

class PlanCache;
struct BackwardCacheEntry;

/// The list to which ops are appended under `compile` and `freeze`. Appending is as hot a path as any kernel.
/// A trace is transactional: if memory runs out while it is appended to or run, it is rolled back.
class Trace {
public:
    enum class Role : std::uint8_t {
        input,     ///< already has its elements, or is an argument of a frozen function
        computed,  ///< the output of a step
        view,      ///< a view of all elements of its base
        slice,     ///< a view of part of its base, at an offset that may differ between runs
    };

    struct Value {
        Ref<Node> node;
        /// The slot whose storage it shares. For inputs that share a storage, the first of them.
        int base_slot;
        Role role;
    };

    /// An assignment to a Variable.
    struct Write {
        Ref<VariableCell> cell;
        int old_value_slot;
    };

    /// A range check on an argument of a frozen function, which each run must perform.
    struct IndexCheck {
        std::string function_name;
        std::string description;
        Layout layout;
        int argument_slot;
        Index offset;  ///< in bytes
        Index size;
    };

    /// Sets the cache through which `flush` runs the trace. A trace for `freeze` has none, and is never flushed.
    void start_call(PlanCache& cache);

    /// Prepares for an op on `device`, and returns whether to append it. A trace holds the ops of one device: the first
    /// op on an accelerator flushes the pending CPU ops, and later CPU ops run eagerly. A full trace is flushed too.
    bool prepare(Device device) {
        if (values_.size() >= value_limit_ && !split_if_full()) return false;
        return device == device_ || switch_device(device);
    }

    /// Appends an instruction whose `outputs` have no elements yet.
    void add(Op op, const PackedParams& params, std::span<const Ref<Node>* const> inputs,
             std::span<const Ref<Node>> outputs);
    /// Appends `view`, which starts `offset` bytes after the pending node `base`.
    void add_view(const Ref<Node>& view, const Node& base, Index offset, bool is_slice);
    /// Appends an argument of a frozen function.
    void add_placeholder(const Ref<Node>& node);
    /// Defers the range check of `indices` to each run. Returns false unless they are part of a placeholder.
    bool add_index_check(std::string_view function_name, std::string_view description, const Node& indices, Index size);
    /// Saves the value of `cell`, which is about to be assigned, for `rollback`.
    void add_write(const Ref<VariableCell>& cell);
    /// Prevents later steps from being merged or fused with earlier ones.
    void add_fence() { program_.fences.emplace_back(static_cast<int>(program_.steps.size())); }
    /// Notes that work was done without being appended.
    void mark_bypassed() { ++generation_; }

    /// The slot of `node`, which is added as an input if it is new.
    int find_or_add(const Ref<Node>& node);
    /// The slot of `node`, or `no_slot`.
    int find(const Node& node) const {
        return node.pending.load(std::memory_order_relaxed) == this ? node.slot : input_slots_.find(make_key(&node));
    }

    /// Appends the steps that a backward pass once appended to the same program. Values that only a plan's jobs
    /// access get no node.
    void replay(std::shared_ptr<const BackwardCacheEntry> entry);
    /// Creates the nodes that `replay` omitted. Everything except running an existing plan needs them.
    void make_all_nodes();

    /// Runs the pending steps, and empties the trace. Returns whether a cached plan ran them.
    bool flush();
    /// Flushes the trace in the middle of a call, because a value is needed.
    void flush_for_read();
    /// Empties the trace. Variables get their old values back, and pending tensors are left without a value.
    void rollback();

    /// For each base slot of inputs, the size of their storage if only the trace keeps it alive, and otherwise zero.
    PoolVector<Index> find_owned_input_bytes() const;
    /// The mean element count of the steps' outputs. Requires `make_all_nodes`.
    Index compute_mean_step_size() const;
    /// The total size of the inputs' storages.
    Index input_bytes() const { return input_bytes_; }

    PlanCache& cache() const { return *cache_; }
    Device device() const { return device_; }
    /// Increases whenever the trace is emptied or bypassed. While it is constant, the program describes all the work.
    std::size_t generation() const { return generation_; }
    std::span<const Write> writes() const { return writes_; }
    const std::vector<IndexCheck>& index_checks() const { return index_checks_; }
    Program& program() { return program_; }
    const Program& program() const { return program_; }
    Value& operator[](int slot) { return values_[static_cast<std::size_t>(slot)]; }
    const Value& operator[](int slot) const { return values_[static_cast<std::size_t>(slot)]; }
    int size() const { return static_cast<int>(values_.size()); }

private:
    friend class UnsplitTraceScope;

    static std::uint64_t make_key(const void* address) { return reinterpret_cast<std::uintptr_t>(address); }

    /// Adopted elements don't count toward `Storage::size`.
    static Index get_storage_bytes(const Node& node) {
        return node.storage->owner ? node.layout.bytes() : node.storage->size;
    }

    template <class Function>
    auto run_with_rollback(const Function& function);
    int add_pending(const Ref<Node>& node, int base_slot, Role role);
    int add_input(const Ref<Node>& node);
    /// Flushes the trace if it exceeds a limit of `SplitPolicy`. Returns false if the call continues eagerly.
    bool split_if_full();
    bool owns_too_many_bytes();
    bool switch_device(Device device);
    void encode_layout(int slot);
    void make_replayed_node(const BackwardCacheEntry& entry, int slot);
    void clear();

    PlanCache* cache_ = nullptr;
    Program program_;
    AppendBuffer<Value> values_;
    AppendBuffer<Write> writes_;
    std::vector<IndexCheck> index_checks_;
    AppendBuffer<std::shared_ptr<const BackwardCacheEntry>> replayed_entries_;
    std::size_t generation_ = 0;
    Device device_ = Device::cpu;
    SlotMap input_slots_{16};     // by the address of the node, and by that of the storage
    int indexed_slot_count_ = 0;  // the inputs before this slot have their storages in `input_slots_`

    SplitPolicy split_policy_;
    std::size_t value_limit_ = 0;  // the size at which `prepare` calls `split_if_full`
    Index input_bytes_ = 0;
    Index input_bytes_limit_ = SplitPolicy::min_owned_host_bytes;  // from there on, `value_limit_` is set to zero
    int unsplit_depth_ = 0;
};

/// Runs a trace step by step, without a plan, in the time and memory that eager execution would take.
void interpret(Trace& trace);

}  // namespace xg::detail
