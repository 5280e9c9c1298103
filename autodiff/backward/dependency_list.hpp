#pragma once

#include <xgrad/autodiff/ir/instruction.hpp>
#include <xgrad/autodiff/runtime/tape_clock.hpp>

#include <vector>

namespace xg::detail {

/// Whether a gradient flows to input `index` of an op whose result has `result_dtype`.
inline bool is_differentiable_input(Op op, DType result_dtype, std::size_t index) {
    return is_floating(result_dtype) && !has_input_bit(get_primitive(op).constant_inputs, index);
}

/// For each of a list of values, the ids of the values from which it was computed. It holds no tensor.
class DependencyList {
public:
    struct Entry {
        TensorId result_id;
        Epoch epoch;  ///< when the value was computed; only a thread's log sets it
        std::uint32_t first_input;
        std::uint32_t input_count;
    };

    void add(TensorId result_id, std::span<const TensorId> input_ids, Epoch epoch = 0) {
        const auto first_input = static_cast<std::uint32_t>(input_ids_.size());
        input_ids_.insert(input_ids_.end(), input_ids.begin(), input_ids.end());
        entries_.push_back({result_id, epoch, first_input, static_cast<std::uint32_t>(input_ids.size())});
    }
    void clear() {
        entries_.clear();
        input_ids_.clear();
    }

    std::span<const Entry> entries() const { return entries_; }
    /// The inputs of all entries.
    std::span<const TensorId> input_ids() const { return input_ids_; }
    std::span<const TensorId> get_inputs(const Entry& entry) const {
        return input_ids().subspan(entry.first_input, entry.input_count);
    }

private:
    std::vector<Entry> entries_;
    std::vector<TensorId> input_ids_;
};

}  // namespace xg::detail
