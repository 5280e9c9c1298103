#include <xgrad/autodiff/backend/backend.hpp>
#include <xgrad/autodiff/compile/passes/live_bytes.hpp>
#include <xgrad/autodiff/compile/plan_cache.hpp>

#include <numeric>

namespace xg::detail {
namespace {

/// Whether planning takes little time compared with one run. A plan then also saves the memory of fused temporaries.
bool has_large_steps(const Trace& trace) { return trace.compute_mean_step_size() >= Index{1} << 15; }

}  // namespace

PlanCache::Lookup PlanCache::find_or_make_plan(Trace& trace) {
    const Program& program = trace.program();
    const std::lock_guard lock(mutex_);
    if (!entries_.empty() && entries_.front().program == program) {
        ++stats_.hits;
        return {entries_.front().plan, true};
    }
    const std::size_t hash = program.compute_hash();
    auto entry = std::ranges::find_if(
        entries_, [&](const Entry& cached) { return cached.hash == hash && cached.program == program; });
    const bool is_hit = entry != entries_.end();
    if (is_hit) {
        ++stats_.hits;
    } else {
        trace.make_all_nodes();
        const bool is_repeated = std::ranges::contains(missed_hashes_, hash);
        missed_hashes_[stats_.misses++ % capacity] = hash;
        const bool is_eligible =
            is_repeated || has_large_steps(trace) || get_backend(trace.device()).traits().lowers_on_first_call;
        if (!(client_ == Client::auto_fusion ? is_eligible : admission_.should_admit(is_eligible))) return {};
        Entry new_entry{program, hash, std::make_shared<const Plan>(make_plan(Graph(trace), options_))};
        if (entries_.size() == capacity) entries_.pop_back();
        entry = entries_.insert(entries_.end(), std::move(new_entry));
    }
    std::rotate(entries_.begin(), entry, entry + 1);
    return {entries_.front().plan, is_hit};
}

// A plan holds its inputs, outputs and arena throughout its run, while the interpreter holds each value only as long
// as it is needed.
bool PlanCache::exceeds_memory_limit(const Plan& plan, const Trace& trace) const {
    const Index excess_bytes = plan.peak_bytes - plan.eager_peak_bytes - negligible_bytes;
    if (excess_bytes <= 0) return false;
    if (client_ != Client::compile || !options_.reuse_buffers || trace.device() != Device::cpu) return false;
    const PoolVector<Index> owned_bytes_by_slot = trace.find_owned_input_bytes();
    const Index owned_bytes = std::reduce(owned_bytes_by_slot.begin(), owned_bytes_by_slot.end());
    const Index shared_bytes = trace.input_bytes() - owned_bytes;
    // Eager execution never holds all the owned inputs at once, so they reduce the allowed excess.
    return excess_bytes > (plan.eager_peak_bytes + shared_bytes - owned_bytes) / 3;
}

bool PlanCache::run(Trace& trace) {
    const bool may_plan = client_ == Client::compile || get_backend(trace.device()).traits().allows_auto_fusion;
    const auto [plan, is_hit] = may_plan ? find_or_make_plan(trace) : Lookup();
    if (plan != nullptr && !exceeds_memory_limit(*plan, trace)) {
        run_plan(*plan, trace);
    } else {
        trace.make_all_nodes();
        interpret(trace);
    }
    return is_hit;
}

void PlanCache::clear_miss_history() {
    const std::lock_guard lock(mutex_);
    missed_hashes_.fill(0);
}

CompileStats PlanCache::get_stats() const {
    const std::lock_guard lock(mutex_);
    return {stats_.hits, stats_.misses, entries_.size()};
}

std::string PlanCache::describe_latest_plan() const {
    const std::lock_guard lock(mutex_);
    return entries_.empty() ? "no plan yet\n" : describe_plan(*entries_.front().plan);
}

std::shared_ptr<PlanCache> make_plan_cache(const CompileOptions& options) {
    return std::make_shared<PlanCache>(options, PlanCache::Client::compile);
}

PlanCache& make_static_plan_cache() { return *new PlanCache({}, PlanCache::Client::auto_fusion); }

CompileStats get_stats(const PlanCache& cache) { return cache.get_stats(); }
std::string describe_latest_plan(const PlanCache& cache) { return cache.describe_latest_plan(); }

}  // namespace xg::detail
