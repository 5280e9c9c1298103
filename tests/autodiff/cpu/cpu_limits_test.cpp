#include "support/temporary_directory.hpp"

#include <xgrad/autodiff/support/cpu_limits.hpp>

#include <sched.h>

namespace {

/// The files of /proc/self in `directory`, and cgroup hierarchies below it.
struct MockCgroups : TemporaryDirectory {
    /// `mount_point` is relative to `directory`, and escaped as in mountinfo.
    void add_mount(const std::string& root, const std::string& mount_point, const std::string& type_and_options) const {
        std::ofstream(directory / "mountinfo", std::ios::app)
            << "37 36 0:33 " << root << ' ' << (directory / mount_point).string() << " rw,relatime shared:9 - "
            << type_and_options << '\n';
    }
    void write_setting(const std::string& name, const std::string& value) const {
        std::filesystem::create_directories((directory / name).parent_path());
        write_file(value + '\n', name);
    }
    void write_v1_quota(const std::string& cgroup, const std::string& quota) const {
        write_setting(cgroup + "/cpu.cfs_period_us", "100000");
        write_setting(cgroup + "/cpu.cfs_quota_us", quota);
    }
    int apply_quota() const { return xg::detail::limit_to_cpu_quota(64, directory); }
    int apply_cpuset() const { return xg::detail::limit_to_cpuset(64, directory); }
};

TEST_CASE_FIXTURE(MockCgroups, "a container's CPU quota limits the default number of threads") {
    CHECK(apply_quota() == 64);
    write_file("1:cpu:/\n0::/\n", "cgroup");

    SUBCASE("cgroup v2") {
        add_mount("/", "v2", "cgroup2 cgroup2 rw");
        for (const auto& [quota, thread_count] : {std::pair{"200000 100000", 2},
                                                  {"150000 100000", 2},
                                                  {"10000 100000", 1},
                                                  {"max 100000", 64},
                                                  {"12800000 100000", 64}}) {
            write_setting("v2/cpu.max", quota);
            CHECK(apply_quota() == thread_count);
        }
    }
    SUBCASE("cgroup v1") {
        add_mount("/", "cpu", "cgroup cgroup rw,cpu");
        write_v1_quota("cpu", "200000");
        CHECK(apply_quota() == 2);
        write_v1_quota("cpu", "-1");
        CHECK(apply_quota() == 64);
    }
}

TEST_CASE_FIXTURE(MockCgroups, "the tightest CPU quota along a v2 cgroup path applies") {
    write_file("0::/jobs/job:1/task\n", "cgroup");
    add_mount("/", "other", "tmpfs tmpfs rw");
    add_mount("/", "mount\\040point", "cgroup2 cgroup2 rw");
    write_setting("other/cpu.max", "100000 100000");
    write_setting("mount point/jobs/job:2/cpu.max", "100000 100000");
    CHECK(apply_quota() == 64);
    write_setting("mount point/jobs/job:1/task/cpu.max", "400000 50000");
    CHECK(apply_quota() == 8);
    write_setting("mount point/jobs/job:1/cpu.max", "max 100000");
    write_setting("mount point/jobs/cpu.max", "300000 100000");
    write_setting("mount point/cpu.max", "500000 100000");
    CHECK(apply_quota() == 3);
}

TEST_CASE_FIXTURE(MockCgroups, "a v1 cgroup path is relative to the root of its mount") {
    write_file("3:cpuset:/other\n2:cpu,cpuacct:/docker/abc/job/task\n0::/\n", "cgroup");
    add_mount("/docker/abc", "cpu,cpuacct", "cgroup cgroup rw,cpu,cpuacct");
    add_mount("/docker/ab", "sibling", "cgroup cgroup rw,cpu,cpuacct");
    write_v1_quota("sibling", "100000");
    write_v1_quota("cpu,cpuacct", "800000");
    CHECK(apply_quota() == 8);
    write_v1_quota("cpu,cpuacct/job", "400000");
    write_v1_quota("cpu,cpuacct/job/task", "-1");
    CHECK(apply_quota() == 4);
}

TEST_CASE_FIXTURE(MockCgroups, "a cpuset limits the CPUs that ranks share") {
    write_file("3:cpuset:/job/task\n0::/job/task\n", "cgroup");
    add_mount("/", "cpuset", "cgroup cgroup rw,cpuset");
    add_mount("/", "v2", "cgroup2 cgroup2 rw");
    write_setting("v2/job/task/cpuset.cpus.effective", "");
    CHECK(apply_cpuset() == 64);
    write_setting("v2/job/cpuset.cpus.effective", "0-3,8,10-11");
    CHECK(apply_cpuset() == 7);
    write_setting("cpuset/job/task/cpuset.effective_cpus", "2,16-17");
    CHECK(apply_cpuset() == 3);
}

TEST_CASE("a job has at least the CPUs that one of its processes may use") {
    cpu_set_t mask{};
    REQUIRE(sched_getaffinity(0, sizeof(mask), &mask) == 0);
    CHECK(xg::detail::count_job_cpus() >= xg::detail::limit_to_cpu_quota(CPU_COUNT(&mask)));
}

}  // namespace
