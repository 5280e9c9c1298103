#include <xgrad/autodiff/support/cpu_limits.hpp>

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <optional>
#include <sstream>
#include <thread>
#include <vector>

namespace xg::detail {
namespace {

bool has_list_item(const std::string& comma_separated_list, const std::string& item) {
    return (',' + comma_separated_list + ',').contains(',' + item + ',');
}

/// The process's path in the v1 hierarchy of `controller`, or in the v2 hierarchy if `controller` is empty.
std::optional<std::string> find_cgroup_path(const std::string& process_directory, const std::string& controller) {
    std::ifstream file(process_directory + "/cgroup");
    for (std::string id, controllers, path;
         std::getline(std::getline(std::getline(file, id, ':'), controllers, ':'), path);) {
        if (has_list_item(controllers, controller)) return path;
    }
    return std::nullopt;
}

/// Decodes a path in mountinfo, where white space and backslashes are three octal digits after a backslash.
std::string unescape_mount_path(std::string path) {
    for (std::size_t i = 0; i + 3 < path.size(); ++i) {
        if (path[i] != '\\') continue;
        const int code = (path[i + 1] - '0') * 64 + (path[i + 2] - '0') * 8 + (path[i + 3] - '0');
        path.replace(i, 4, 1, static_cast<char>(code));
    }
    return path;
}

/// The directories of the process's cgroup and of its mounted ancestors, in each hierarchy that may have `controller`.
std::vector<std::string> list_cgroup_directories(const std::string& process_directory, const std::string& controller) {
    std::vector<std::string> directories;
    std::ifstream mounts(process_directory + "/mountinfo");
    for (std::string line; std::getline(mounts, line);) {
        const std::size_t separator = line.find(" - cgroup");
        if (separator == std::string::npos) continue;
        std::string skipped_field;
        std::string root;
        std::string mount_point;
        std::string type;
        std::string options;
        std::istringstream(line) >> skipped_field >> skipped_field >> skipped_field >> root >> mount_point;
        std::istringstream(line.substr(separator)) >> skipped_field >> type >> skipped_field >> options;
        const bool is_v2 = type == "cgroup2";
        if (!is_v2 && !has_list_item(options, controller)) continue;

        // A container may mount only the subtree at `root`.
        root = root == "/" ? "" : unescape_mount_path(root);
        const std::optional path = find_cgroup_path(process_directory, is_v2 ? "" : controller);
        if (!path || !(*path + '/').starts_with(root + '/')) continue;
        for (std::string relative_path = path->substr(root.size());; relative_path.resize(relative_path.rfind('/'))) {
            directories.push_back(unescape_mount_path(mount_point) + relative_path);
            if (relative_path.empty()) break;
        }
    }
    return directories;
}

/// The number of CPUs in a list such as "0-3,8".
int count_listed_cpus(std::istream& list) {
    int cpu_count = 0;
    for (int first = 0; list >> first; list.ignore()) {
        int last = first;
        if (list.peek() == '-') list.ignore() >> last;
        cpu_count += last - first + 1;
    }
    return cpu_count;
}

/// Zero if the affinity mask of `process` cannot be read.
int count_allowed_cpus(pid_t process) {
    cpu_set_t mask{};
    return ::sched_getaffinity(process, sizeof(mask), &mask) == 0 ? CPU_COUNT(&mask) : 0;
}

/// Launchers start a process group, so the parent of its leader is the launcher even if a script wraps this process.
pid_t find_launcher() {
    std::ifstream status("/proc/" + std::to_string(::getpgrp()) + "/status");
    pid_t parent = 0;
    for (std::string word; status >> word;) {
        if (word == "PPid:" && status >> parent && parent > 0) return parent;
    }
    return ::getppid();
}

}  // namespace

int limit_to_cpu_quota(int cpu_count, const std::string& process_directory) {
    for (const std::string& directory : list_cgroup_directories(process_directory, "cpu")) {
        double quota = 0;
        double period = 0;
        if (!(std::ifstream(directory + "/cpu.max") >> quota >> period)) {
            std::ifstream(directory + "/cpu.cfs_quota_us") >> quota;
            std::ifstream(directory + "/cpu.cfs_period_us") >> period;
        }
        if (quota > 0 && period > 0 && quota < period * cpu_count)
            cpu_count = static_cast<int>(std::ceil(quota / period));
    }
    return cpu_count;
}

int limit_to_cpuset(int cpu_count, const std::string& process_directory) {
    for (const std::string& directory : list_cgroup_directories(process_directory, "cpuset")) {
        for (const char* name : {"/cpuset.cpus.effective", "/cpuset.effective_cpus"}) {
            std::ifstream list(directory + name);
            if (const int listed_count = count_listed_cpus(list); listed_count > 0)
                cpu_count = std::min(cpu_count, listed_count);
        }
    }
    return cpu_count;
}

int count_job_cpus() {
    const int launcher_cpu_count = count_allowed_cpus(find_launcher());
    const int cpu_count = launcher_cpu_count > 0 ? std::max(launcher_cpu_count, count_allowed_cpus(0))
                                                 : static_cast<int>(std::thread::hardware_concurrency());
    return limit_to_cpu_quota(limit_to_cpuset(cpu_count));
}

}  // namespace xg::detail
