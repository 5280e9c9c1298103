# Writes OUTPUT, which defines what autodiff/cuda/embedded.hpp declares. So the GPU's formulas are the CPU's own text.
cmake_minimum_required(VERSION 4.4)
set(autodiff ${CMAKE_CURRENT_LIST_DIR}/../autodiff)

# Derivative rules and shape rules give a Tensor, and are dropped. The patterns rely on clang-format's indentation.
set(formulas "")
foreach(family arithmetic piecewise comparison analytic neural update reduction)
    file(READ ${autodiff}/primitives/${family}.hpp text)
    string(REGEX REPLACE "#(include|pragma)[^\n]*\n" "" text "${text}")
    string(REGEX REPLACE "    static Tensor [^\n]*{\n(        [^\n]*\n|\n)*    }\n" "" text "${text}")
    string(REGEX REPLACE "    static Tensor [^\n]*\n" "" text "${text}")
    string(REGEX REPLACE "inline Tensor [^\n]*{\n(    [^\n]*\n|\n)*}\n" "" text "${text}")
    string(APPEND formulas "${text}")
endforeach()

set(headers "    {\"formulas.cuh\", R\"cuda(${formulas})cuda\"},\n")
file(GLOB kernels RELATIVE ${autodiff}/cuda/kernels ${autodiff}/cuda/kernels/*.cuh)
foreach(name IN LISTS kernels)
    file(READ ${autodiff}/cuda/kernels/${name} text)
    string(APPEND headers "    {\"${name}\", R\"cuda(${text})cuda\"},\n")
endforeach()

file(READ ${autodiff}/ir/primitive_list.hpp text)
string(REGEX MATCH "using List = [^>]*" text "${text}")
string(REGEX MATCHALL "struct [A-Za-z0-9]+" names "${text}")
list(TRANSFORM names REPLACE "struct (.*)" "\"\\1\"")
list(JOIN names ", " names)

file(WRITE ${OUTPUT} "#include <xgrad/autodiff/cuda/embedded.hpp>

namespace xg::detail::cuda {

constexpr KernelHeader embedded_headers[]{
${headers}};
constexpr std::string_view embedded_names[]{${names}};

constinit const std::span<const KernelHeader> kernel_headers = embedded_headers;
constinit const std::span<const std::string_view> struct_names = embedded_names;

}  // namespace xg::detail::cuda
")
