// Differential test of compiled against eager execution. XGRAD_SEEDS="first last" selects other programs.
#include "autodiff/compile/random_history.hpp"
#include "support/threads.hpp"

namespace xg::test {
namespace {

TEST_CASE("random programs are bitwise identical under compile and in eager mode") {
    const std::vector<std::pair<std::string, CompileOptions>> variants{
        {"all passes", {}},
        {"all passes", {}},
        {"all passes", {}},
        {"no remove_dead", {.remove_dead = false}},
        {"no merge_duplicates", {.merge_duplicates = false}},
        {"no fuse_chains", {.fuse_chains = false}},
        {"no fuse_products", {.fuse_products = false}},
        {"no reuse_buffers", {.reuse_buffers = false}},
        {"no one_parallel_region", {.one_parallel_region = false}},
    };
    const auto [first_seed, last_seed] = get_seed_range();
    for (std::uint64_t seed = first_seed; seed <= last_seed; ++seed) {
        INFO("seed ", seed);
        const RandomHistory eager = run_with_threads(1, [&] { return run_eager_program(seed); });
        auto thread_count = static_cast<int>(seed % 3);
        for (const auto& variant : variants) {
            thread_count = thread_count % 3 + 1;
            INFO(variant.first, " on ", thread_count, " threads");
            const RandomHistory compiled =
                run_with_threads(thread_count, [&] { return run_compiled_program(seed, variant.second); });
            CHECK(is_same_history(compiled, eager));
            CHECK(compiled.stats.hits > 0);
        }
    }
}

}  // namespace
}  // namespace xg::test
