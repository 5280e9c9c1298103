# The fuzzer: a separate project, which checks/fuzz.sh builds with Clang. Only io/, train/ and tabular/ are
# instrumented. The engine comes from the regular build in ENGINE_BUILD.
cmake_minimum_required(VERSION 4.4)
project(xgrad_fuzz LANGUAGES CXX)

find_package(nlohmann_json REQUIRED)
find_package(ZLIB REQUIRED)
include(../../cmake/Utf8proc.cmake)

cmake_path(SET root NORMALIZE ${PROJECT_SOURCE_DIR}/../..)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${root}/io/*.cpp ${root}/train/*.cpp ${root}/tabular/*.cpp *.cpp)
list(FILTER sources EXCLUDE REGEX "/tabular/report/|/io/image/png|_test.cpp$")
add_executable(fuzzer ${sources})
set_target_properties(fuzzer PROPERTIES CXX_STANDARD 23 CXX_SCAN_FOR_MODULES OFF
    UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 16)
target_include_directories(fuzzer PRIVATE ${root}/include ${ENGINE_BUILD}/include)
target_compile_definitions(fuzzer PRIVATE _GLIBCXX_ASSERTIONS)
set(sanitizers -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
target_compile_options(fuzzer PRIVATE -O1 -gline-tables-only -ffp-contract=off ${sanitizers}
    -fsanitize-ignorelist=${PROJECT_SOURCE_DIR}/unchecked.txt)
target_link_options(fuzzer PRIVATE ${sanitizers})
target_link_libraries(fuzzer PRIVATE ${ENGINE_BUILD}/libxgrad.a gomp nlohmann_json::nlohmann_json ZLIB::ZLIB
    utf8proc::utf8proc)
