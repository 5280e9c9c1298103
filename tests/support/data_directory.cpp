#include "support/data_directory.hpp"

namespace xg::test {

std::filesystem::path get_data_directory() { return XGRAD_TEST_DATA_DIRECTORY; }

}  // namespace xg::test
