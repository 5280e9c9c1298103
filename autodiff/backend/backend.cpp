#include <xgrad/autodiff/backend/backend.hpp>
#include <xgrad/autodiff/support/error.hpp>

namespace xg::detail {

void fail_missing_backend(Device device) {
    fail("cuda", "this build of xgrad has no backend for device ", device, "; configure it with -DXGRAD_CUDA=ON");
}

void check_supported(const Backend& backend, Device device, Op op, const PackedParams& params) {
    if (!backend.supports(op, params)) fail(get_primitive(op).name, "this op is not implemented for device ", device);
}

}  // namespace xg::detail
