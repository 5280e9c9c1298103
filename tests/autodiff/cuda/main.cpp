// The entry point of xgrad_cuda_tests. It looks for a GPU here, since CUDA must not be called before `main`.
#define DOCTEST_CONFIG_IMPLEMENT
#include <xgrad/autodiff/runtime/device.hpp>

#include <doctest/doctest.h>

#include <iostream>

namespace {

/// Records whether the filters selected no test case. A query such as --list-test-cases is not a run.
struct EmptyRunListener : doctest::IReporter {
    static inline bool has_empty_run = false;

    explicit EmptyRunListener(const doctest::ContextOptions& /*options*/) {}
    void test_run_end(const doctest::TestRunStats& stats) override {
        has_empty_run = stats.numTestCasesPassingFilters == 0;
    }

    void report_query(const doctest::QueryData& /*data*/) override {}
    void test_run_start() override {}
    void test_case_start(const doctest::TestCaseData& /*data*/) override {}
    void test_case_reenter(const doctest::TestCaseData& /*data*/) override {}
    void test_case_end(const doctest::CurrentTestCaseStats& /*stats*/) override {}
    void test_case_exception(const doctest::TestCaseException& /*exception*/) override {}
    void subcase_start(const doctest::SubcaseSignature& /*signature*/) override {}
    void subcase_end() override {}
    void log_assert(const doctest::AssertData& /*data*/) override {}
    void log_message(const doctest::MessageData& /*data*/) override {}
    void test_case_skipped(const doctest::TestCaseData& /*data*/) override {}
};

}  // namespace

/// Without a GPU, suite "gpu" is excluded, and the exit status is 77 if the filters select no other test.
int main(int argc, char** argv) {
    constexpr int skipped_status = 77;
    doctest::Context context(argc, argv);
    if (xg::is_available(xg::cuda)) return context.run();

    doctest::registerReporter<EmptyRunListener>("empty_run", 0, false);
    context.addFilter("test-suite-exclude", "gpu");
    const int status = context.run();
    if (!EmptyRunListener::has_empty_run) return status;
    std::cout << "skipped: no GPU is available\n";
    return skipped_status;
}
