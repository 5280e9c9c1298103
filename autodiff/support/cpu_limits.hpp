// The limits that cgroups (v1 and v2) and affinity masks put on the CPUs of a process. `process_directory` has the
// process's `cgroup` and `mountinfo` files. A file that cannot be read sets no limit.
#pragma once

#include <string>

namespace xg::detail {

/// Returns `cpu_count`, limited to the tightest CPU quota of the process's cgroup and its ancestors, rounded up.
int limit_to_cpu_quota(int cpu_count, const std::string& process_directory = "/proc/self");

/// Returns `cpu_count`, limited to the number of CPUs in the process's cpuset.
int limit_to_cpuset(int cpu_count, const std::string& process_directory = "/proc/self");

/// The number of CPUs that this process shares with the others that its launcher started on this machine. The process's
/// own affinity mask may be only its share, so this uses the launcher's mask, the cpuset and the quota.
int count_job_cpus();

}  // namespace xg::detail
