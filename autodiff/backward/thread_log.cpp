#include <xgrad/autodiff/backward/thread_log.hpp>

#include <algorithm>
#include <list>

namespace xg::detail {
namespace {

/// The number of ids at which a list of a log is full. That is about 40,000 ops, in 1.6 MB.
constexpr std::size_t max_log_list_size = 1 << 17;

std::size_t count_ids(const DependencyList& list) { return list.entries().size() + list.input_ids().size(); }

/// The latest epoch of any log. It lets a program whose ops are all on one thread skip the registry.
constinit std::atomic<Epoch> latest_logged_epoch = 0;

class LogRegistry {
public:
    using Logs = std::list<std::shared_ptr<ThreadLog>>;

    /// It is never destroyed, because threads may outlive `main`.
    static LogRegistry& get_instance() {
        static auto* const registry = new LogRegistry;
        return *registry;
    }

    Logs::iterator add_log() {
        const std::lock_guard lock(mutex_);
        return live_logs_.insert(live_logs_.end(), std::make_shared<ThreadLog>());
    }

    /// Keeps the log of a thread that exits, because its results outlive it. Drops the oldest such logs.
    void retire_log(Logs::iterator log) {
        const auto get_cost = [](const ThreadLog& retired) { return retired.get_size() + 64; };
        const std::lock_guard lock(mutex_);
        retired_size_ += get_cost(**log);
        retired_logs_.splice(retired_logs_.end(), live_logs_, log);
        while (retired_size_ > 8 * max_log_list_size && retired_logs_.size() > 1) {
            retired_size_ -= get_cost(*retired_logs_.front());
            retired_logs_.pop_front();
        }
    }

    std::vector<std::shared_ptr<const ThreadLog>> get_logs(Epoch min_epoch) {
        std::vector<std::shared_ptr<const ThreadLog>> found;
        const std::lock_guard lock(mutex_);
        for (const Logs* logs : {&live_logs_, &retired_logs_}) {
            for (const std::shared_ptr<ThreadLog>& log : *logs) {
                if (log->get_latest_epoch() >= min_epoch) found.push_back(log);
            }
        }
        return found;
    }

private:
    std::mutex mutex_;
    Logs live_logs_;
    Logs retired_logs_;
    std::size_t retired_size_ = 0;
};

/// Set once the thread's log is retired, since the destructors of other thread-local objects may still run ops.
constinit thread_local bool is_log_retired = false;

class LogRegistration {
public:
    LogRegistration() = default;
    LogRegistration(const LogRegistration&) = delete;
    LogRegistration& operator=(const LogRegistration&) = delete;
    ~LogRegistration() {
        is_log_retired = true;
        LogRegistry::get_instance().retire_log(log_);
    }

    ThreadLog& log() const { return **log_; }

private:
    LogRegistry::Logs::iterator log_ = LogRegistry::get_instance().add_log();
};

}  // namespace

void ThreadLog::add(TensorId result_id, std::span<const TensorId> input_ids, Epoch epoch) {
    const std::lock_guard lock(mutex_);
    if (count_ids(newer_) >= max_log_list_size) {
        evict_older();
        std::swap(newer_, older_);
    }
    newer_.add(result_id, input_ids, epoch);
    latest_epoch_.store(epoch, std::memory_order_relaxed);
}

void ThreadLog::evict_older() {
    if (older_.entries().empty()) return;
    const TensorId first_id = older_.entries().front().result_id;
    const TensorId last_id = older_.entries().back().result_id;
    if (evicted_.first_id == 0) evicted_.first_id = first_id;
    evicted_.last_id = last_id;
    evicted_.last_epoch = older_.entries().back().epoch;

    std::vector<TensorId>& blocks = evicted_.id_blocks;
    for (const DependencyList::Entry& entry : older_.entries()) {
        const TensorId block = entry.result_id / tensor_ids_per_block;
        if (blocks.empty() || blocks.back() != block) blocks.push_back(block);
    }
    std::vector<TensorId>& input_ids = evicted_.input_ids;
    // A server's inputs can all be distinct. Parameters are read again and again, so they return after this.
    if (input_ids.size() > max_log_list_size) input_ids.clear();
    for (const TensorId id : older_.input_ids()) {
        if (id < first_id || id > last_id || !std::ranges::binary_search(blocks, id / tensor_ids_per_block))
            input_ids.push_back(id);
    }
    std::ranges::sort(input_ids);
    input_ids.erase(std::ranges::unique(input_ids).begin(), input_ids.end());
    older_.clear();
}

std::optional<ThreadLog::Origin> ThreadLog::find(TensorId id, Epoch min_epoch) const {
    const std::lock_guard lock(mutex_);
    for (const DependencyList* list : {&newer_, &older_}) {
        const auto entry = std::ranges::lower_bound(list->entries(), id, {}, &DependencyList::Entry::result_id);
        if (entry == list->entries().end() || entry->result_id != id || entry->epoch < min_epoch) continue;
        const std::span<const TensorId> input_ids = list->get_inputs(*entry);
        return Origin{{input_ids.begin(), input_ids.end()}, entry->epoch};
    }
    if (evicted_.last_epoch < min_epoch || id < evicted_.first_id || id > evicted_.last_id ||
        !std::ranges::binary_search(evicted_.id_blocks, id / tensor_ids_per_block))
        return std::nullopt;
    return Origin{evicted_.input_ids, std::nullopt};
}

std::size_t ThreadLog::get_size() const {
    const std::lock_guard lock(mutex_);
    return count_ids(newer_) + count_ids(older_) + evicted_.input_ids.size();
}

void log_dependencies(TensorId result_id, std::span<const TensorId> input_ids) {
    if (is_log_retired) return;
    thread_local const LogRegistration registration;
    const Epoch epoch = tape_clock.get_epoch();
    registration.log().add(result_id, input_ids, epoch);
    Epoch latest = latest_logged_epoch.load(std::memory_order_relaxed);
    while (latest < epoch && !latest_logged_epoch.compare_exchange_weak(latest, epoch, std::memory_order_relaxed)) {
    }
}

std::vector<std::shared_ptr<const ThreadLog>> get_thread_logs(Epoch min_epoch) {
    if (latest_logged_epoch.load(std::memory_order_relaxed) < min_epoch) return {};
    return LogRegistry::get_instance().get_logs(min_epoch);
}

}  // namespace xg::detail
