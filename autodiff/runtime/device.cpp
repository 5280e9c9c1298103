// The public functions that forward to a backend.
#include <xgrad/autodiff/backend/backend.hpp>
#include <xgrad/autodiff/runtime/device.hpp>
#include <xgrad/autodiff/runtime/settings.hpp>
#include <xgrad/autodiff/support/error.hpp>

namespace xg {
namespace {

void for_each_backend(void (detail::Backend::*action)() const) {
    for (const Device device : {Device::cpu, Device::cuda}) {
        if (const detail::Backend* const backend = detail::find_backend(device)) (backend->*action)();
    }
}

}  // namespace

bool is_available(Device device) try {
    device_name(device);
    return true;
} catch (const Error&) {
    return false;
}

std::string device_name(Device device) { return detail::get_backend(device).get_device_name(); }

void synchronize() { for_each_backend(&detail::Backend::synchronize); }

MemoryUsage memory_usage(Device device) {
    const detail::Backend* const backend = detail::find_backend(device);
    return backend != nullptr ? backend->get_memory_usage() : MemoryUsage{};
}

void release_memory() { for_each_backend(&detail::Backend::release_memory); }

Index detail::get_free_memory(Device device) { return get_backend(device).get_free_memory(); }

}  // namespace xg
