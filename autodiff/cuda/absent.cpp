// Replaces this directory in a build without CUDA.
#include <xgrad/autodiff/backend/backend.hpp>

namespace xg::detail {

constinit const Backend* const accelerator_backend = nullptr;

}  // namespace xg::detail
