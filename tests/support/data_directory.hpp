#pragma once

#include <filesystem>

namespace xg::test {

/// The path of tests/ in the source tree, which holds the reference values, stored files and fuzzer inputs.
std::filesystem::path get_data_directory();

}  // namespace xg::test
