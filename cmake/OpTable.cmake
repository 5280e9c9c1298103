# The library xgrad_op_table: the table of ops and sample inputs that the tests and bench/wide share.
include_guard(GLOBAL)

file(GLOB op_table_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/tests/autodiff/ops/*.cpp)
list(FILTER op_table_sources EXCLUDE REGEX "_test\\.cpp$")
add_library(xgrad_op_table OBJECT ${op_table_sources})
xgrad_set_options(xgrad_op_table)
xgrad_limit_optimization(xgrad_op_table -O1)
xgrad_enable_unity_build(xgrad_op_table)
target_include_directories(xgrad_op_table PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(xgrad_op_table PUBLIC xgrad::xgrad)
