#pragma once

#include <xgrad/autodiff/ir/state.hpp>

#include <set>

namespace xg::optim {

/// Returns "list.index.name", the flattened form of a key in PyTorch's nested state dictionaries.
std::string make_state_key(std::string_view list, std::size_t index, std::string_view name);

/// Reads the entries of a saved state, and throws if one is missing or invalid.
class StateReader {
public:
    StateReader(std::string_view owner, const State& state) : owner_(owner), state_(state) {}

    Tensor read_tensor(const std::string& name, const Shape& shape, DType dtype);
    double read_number(const std::string& name);
    /// Reads a non-negative integer.
    Index read_count(const std::string& name);

    /// Throws if any entry has not been read.
    void check_all_read() const;
    /// The entries that have not been read.
    State get_unread_entries() const;

private:
    std::string_view owner_;
    const State& state_;
    std::set<std::string> read_keys_;
};

}  // namespace xg::optim
