// Querying and selecting devices.
#pragma once

#include <xgrad/autodiff/ir/device.hpp>

#include <string>

namespace xg {

/// For `cuda`, whether xgrad was built with that backend and a usable GPU is present.
bool is_available(Device device);
/// Such as "NVIDIA H100". Throws, with the cause, if `device` is unavailable.
std::string device_name(Device device);

/// Waits until the GPU has finished all submitted work. Reading a value waits implicitly, so only timers need this.
void synchronize();

/// Within its scope, factory functions such as `tensor`, `zeros`, `arange` and `rand` create this thread's tensors on
/// `device`. Each layer's `forward` runs in one for the device of its input.
class DeviceScope {
public:
    [[nodiscard]] explicit DeviceScope(Device device);
    DeviceScope(const DeviceScope&) = delete;
    DeviceScope& operator=(const DeviceScope&) = delete;
    ~DeviceScope();

private:
    Device previous_;
};

/// The device on which this thread's factory functions create tensors.
Device default_device();

}  // namespace xg
