#include <xgrad/autodiff/ops/host.hpp>
#include <xgrad/io/array/array_file.hpp>
#include <xgrad/io/array/npy.hpp>
#include <xgrad/io/array/npy_header.hpp>
#include <xgrad/io/file/atomic_file.hpp>

namespace xg::io {

Tensor read_npy(const std::filesystem::path& path, std::optional<DType> dtype) {
    detail::InputFile file("read_npy", path);
    return detail::read_array(file, detail::read_npy_header(file), dtype);
}

void write_npy(const std::filesystem::path& path, const Tensor& tensor) {
    if (!tensor.defined()) detail::fail("write_npy", "cannot write ", path, ": the tensor is undefined");
    AtomicFile file(path, "write_npy");
    file.write(detail::format_npy_header(tensor.dtype(), tensor.shape()));
    visit_element_type(tensor.dtype(), [&]<class T>(T) {
        const Elements<T> elements(tensor);
        file.write({reinterpret_cast<const char*>(elements.data()), elements.size() * sizeof(T)});
    });
    file.commit();
}

}  // namespace xg::io
