// The doctest reporter "ctest". With --list-test-cases, it prints one line per test case for discover_tests in
// CMakeLists.txt. The fields are tab-separated: source file under tests/, name, --test-case filter, processor count.
#include <doctest/doctest.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <span>
#include <string>
#include <string_view>

namespace {

std::string get_relative_path(std::string_view path) {
    constexpr std::string_view root = "tests/";
    return std::string(path.substr(path.rfind(root) + root.size()));
}

/// Replaces the characters that are special in a doctest filter or in a CMake list with the wildcard '?'.
std::string make_filter(std::string name) {
    std::ranges::replace_if(name, [](char c) { return std::string_view(",;[]\\*").contains(c); }, '?');
    return name;
}

/// CTest reserves two cores for a test case whose file or name is about threads or ranks.
int get_processor_count(const std::string& description) {
    const bool is_parallel = std::ranges::any_of(std::array{"thread", "parallel", "ranks", "mpi_"},
                                                 [&](const char* keyword) { return description.contains(keyword); });
    return is_parallel ? 2 : 1;
}

struct CTestReporter : doctest::IReporter {
    explicit CTestReporter(const doctest::ContextOptions& /*options*/) {}

    void report_query(const doctest::QueryData& query) override {
        for (const doctest::TestCaseData* test_case : std::span(query.data, query.num_data)) {
            const std::string path = get_relative_path(test_case->m_file.c_str());
            std::printf("%s\t%s\t%s\t%d\n", path.c_str(), test_case->m_name, make_filter(test_case->m_name).c_str(),
                        get_processor_count(path + test_case->m_name));
        }
    }

    void test_run_start() override {}
    void test_run_end(const doctest::TestRunStats& /*stats*/) override {}
    void test_case_start(const doctest::TestCaseData& /*data*/) override {}
    void test_case_reenter(const doctest::TestCaseData& /*data*/) override {}
    void test_case_end(const doctest::CurrentTestCaseStats& /*stats*/) override {}
    void test_case_exception(const doctest::TestCaseException& /*exception*/) override {}
    void test_case_skipped(const doctest::TestCaseData& /*data*/) override {}
    void subcase_start(const doctest::SubcaseSignature& /*signature*/) override {}
    void subcase_end() override {}
    void log_assert(const doctest::AssertData& /*data*/) override {}
    void log_message(const doctest::MessageData& /*data*/) override {}
};

}  // namespace

REGISTER_REPORTER("ctest", 0, CTestReporter);
