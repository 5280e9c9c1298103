#pragma once

#include <xgrad/autodiff/backward/cut_paths.hpp>
#include <xgrad/autodiff/primitives/backward_context.hpp>
#include <xgrad/autodiff/support/append_buffer.hpp>

#include <string>

namespace xg::detail {

/// A derivative rule that belongs to no primitive, such as a custom op's or a checkpoint's.
class CustomRule {
public:
    explicit CustomRule(std::string name) : name_(std::move(name)) {}
    virtual ~CustomRule() = default;

    const std::string& name() const { return name_; }
    /// One gradient per input, of the input's shape and dtype. It may be undefined if none flows or none is needed.
    virtual std::vector<Tensor> compute_gradients(const Tensor& upstream,
                                                  const std::vector<bool>& needs_gradient) const = 0;

private:
    std::string name_;
};

/// The contents of one tape: a flat list of instructions, and the values that their derivative rules need.
class Recording {
public:
    struct Entry {
        Op op;
        DType dtype;
        Device device;
        int custom_rule_index;  ///< `no_slot` for a primitive
        int first_input;
        int input_count;
        PackedParams params;
        RecordedValue result;

        bool is_custom() const { return custom_rule_index != no_slot; }
    };

    /// Opens the recording on this thread. Without `saves_values` it records only the dependencies.
    explicit Recording(bool saves_values = true);
    Recording(const Recording&) = delete;
    Recording& operator=(const Recording&) = delete;
    ~Recording() { close(); }

    /// A recording from the pool, which any thread may pass to `destroy`.
    static Recording* create();
    /// If the recording is still open on another thread, that thread frees it, at its next op or when it exits.
    static void destroy(Recording* recording) noexcept;

    /// Must not be called if `is_open_on_other_thread`.
    void close() noexcept;
    bool is_open_on_other_thread() const;
    void clear();
    /// Greater than every id that its thread made before it opened.
    TensorId id() const { return id_; }
    /// The state of the thread that opened it, as an identity.
    const void* owner() const { return owner_; }
    Epoch open_epoch() const { return open_epoch_; }
    /// Whether it was open, and not under a `Pause`, at `epoch`.
    bool was_active_at(Epoch epoch) const;

    /// Calls `action` on each recording of this thread that is open and not paused.
    template <class Action>
    static void for_each_active(Action&& action);

    void add(const Instruction& instruction, const Tensor& result);
    void add_variable_read(TensorId variable_id, const Tensor& result);
    void add_custom(const std::shared_ptr<const CustomRule>& rule, std::span<const TensorId> input_ids,
                    const Tensor& result);
    void add_cut_paths(const std::shared_ptr<const CutPaths>& paths) { cut_paths_.push_back(paths); }
    void start_pause(Epoch epoch) { pauses_.push_back({epoch, never}); }
    void end_pause(Epoch epoch) {
        if (!pauses_.empty()) pauses_.back().end = std::min(pauses_.back().end, epoch);
    }

    std::span<const std::shared_ptr<const CutPaths>> cut_paths() const { return cut_paths_; }
    std::span<Entry> entries() { return entries_; }
    std::span<const Entry> entries() const { return entries_; }
    std::span<RecordedValue> get_inputs(const Entry& entry) {
        return {inputs_.data() + entry.first_input, static_cast<std::size_t>(entry.input_count)};
    }
    std::span<const RecordedValue> get_inputs(const Entry& entry) const {
        return {inputs_.data() + entry.first_input, static_cast<std::size_t>(entry.input_count)};
    }
    /// Null once a backward pass has released it.
    std::shared_ptr<const CustomRule>& get_custom_rule(const Entry& entry) {
        return custom_rules_[static_cast<std::size_t>(entry.custom_rule_index)];
    }
    const char* get_name(const Entry& entry) const;
    Shape get_shape(const RecordedValue& value) const { return value.get_shape(shape_pool_.data()); }
    std::span<const Index> shape_pool() const { return shape_pool_; }
    /// Whether `id` is the result of some entry.
    bool has_result(TensorId id) const;
    /// The distinct ids that entries or cut paths read and that no entry produced.
    std::vector<TensorId> find_external_inputs() const;

private:
    enum class State : std::uint8_t {
        open,
        closed,
        abandoned,  ///< another thread destroyed its Tape, but it is still in its own thread's list
    };
    struct EpochRange {
        Epoch begin;
        Epoch end;
    };

    /// Removes the recording from this thread's list. Returns whether it was abandoned.
    bool unlink() noexcept;
    static void deallocate(Recording* recording) noexcept;
    /// Frees an abandoned recording, and returns the next in the list.
    static Recording* reclaim(Recording* recording) noexcept;
    /// Closes this thread's recordings when it exits, so that other threads can use them.
    struct ThreadExitGuard;

    /// Returns its offset in `shape_pool_`.
    int add_shape(const Shape& shape);
    /// Appends the entry whose inputs are the last `input_count` in `inputs_`.
    void add_entry(Op op, std::size_t input_count, const PackedParams& params, const Tensor& result, int shape_offset);

    static constexpr std::size_t typical_entry_count = 48;
    static constexpr Epoch never = ~Epoch{0};

    AppendBuffer<Entry> entries_{typical_entry_count};
    AppendBuffer<RecordedValue> inputs_{2 * typical_entry_count};
    AppendBuffer<Index> shape_pool_{6 * typical_entry_count};
    PoolVector<std::shared_ptr<const CustomRule>> custom_rules_;
    PoolVector<std::shared_ptr<const CutPaths>> cut_paths_;
    PoolVector<EpochRange> pauses_;  // in increasing order
    Epoch open_epoch_ = 0;
    Epoch close_epoch_ = never;
    const void* owner_;
    TensorId id_;
    Recording* older_;  // the next in the thread's list of open tapes
    bool saves_values_;
    std::atomic<State> state_ = State::open;
};

/// Appends an op with its own derivative rule to each open tape that is not paused.
void record_custom(const std::shared_ptr<const CustomRule>& rule, std::span<const TensorId> input_ids,
                   const Tensor& result);
/// Adds `paths` to each open tape that is not paused.
void record_cut_paths(const std::shared_ptr<const CutPaths>& paths);

}  // namespace xg::detail
