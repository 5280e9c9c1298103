// inputs/ contains the fuzzer's seeds, and a regression input for each bug that it has found.
#include "support/data_directory.hpp"
#include "support/temporary_directory.hpp"
#include "targets.hpp"

TEST_CASE("each fuzz target passes on its stored inputs") {
    for (const auto& target : xg::fuzz::targets) {
        for (const auto& input :
             std::filesystem::directory_iterator(xg::test::get_data_directory() / "fuzz/inputs" / target.first)) {
            INFO(input.path());
            CHECK_NOTHROW(target.second(TemporaryDirectory::read_file(input)));
        }
    }
}
