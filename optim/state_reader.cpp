#include <xgrad/autodiff/backward/tape.hpp>
#include <xgrad/autodiff/support/error.hpp>
#include <xgrad/optim/state_reader.hpp>

#include <cmath>

namespace xg::optim {

using detail::fail;

std::string make_state_key(std::string_view list, std::size_t index, std::string_view name) {
    return std::string(list).append(".").append(std::to_string(index)).append(".").append(name);
}

Tensor StateReader::read_tensor(const std::string& name, const Shape& shape, DType dtype) {
    const auto found = state_.find(name);
    if (found == state_.end()) fail("load_state", owner_, " requires '", name, "', which is missing");
    const Tensor& value = found->second;
    if (value.shape() != shape) {
        fail("load_state", '\'', name, "' has shape ", value.shape(), " but ", owner_, " requires ", shape);
    }
    read_keys_.insert(name);
    const detail::LocalPause no_grad;
    return value.to(dtype);
}

double StateReader::read_number(const std::string& name) { return read_tensor(name, {}, f64).item(); }

Index StateReader::read_count(const std::string& name) {
    const double value = read_number(name);
    if (!(value >= 0 && value <= 0x1p53 && value == std::floor(value))) {
        fail("load_state", '\'', name, "' must be a non-negative integer, not ", value);
    }
    return static_cast<Index>(value);
}

void StateReader::check_all_read() const {
    if (const State unread = get_unread_entries(); !unread.empty())
        fail("load_state", "unexpected key '", unread.begin()->first, "' for ", owner_);
}

State StateReader::get_unread_entries() const {
    State unread = state_;
    for (const std::string& name : read_keys_) unread.erase(name);
    return unread;
}

}  // namespace xg::optim
