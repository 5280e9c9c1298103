#include <xgrad/autodiff/backward/tape.hpp>
#include <xgrad/autodiff/ops/host.hpp>
#include <xgrad/autodiff/runtime/settings.hpp>
#include <xgrad/autodiff/support/cpu_limits.hpp>
#include <xgrad/io/text/format.hpp>
#include <xgrad/train/distributed/ranks.hpp>

#include <nlohmann/json.hpp>

#include <cstdio>
#include <thread>

namespace xg {

bool detail::is_launched() {
    return std::ranges::any_of(std::array{"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "PMIX_RANK"},
                               [](const char* name) { return std::getenv(name) != nullptr; });
}

namespace train {

Ranks::Ranks(detail::Transport* transport) : transport_(transport) {
    if (transport == nullptr || transport->local_rank_count == 1) return;
    const int cores_per_rank = detail::count_job_cpus() / transport->local_rank_count;
    set_num_threads(std::clamp(cores_per_rank, 1, get_num_threads()));
}

Tensor Ranks::sum(const Tensor& term) const {
    const detail::LocalPause no_grad;
    if (size() == 1) return detach(term);
    const auto sum_as = [&]<class T>(T) {
        const Elements<T> terms(term.to(dtype_of<T>));
        return generate<T>(term.shape(), [&](std::span<T> totals) { transport_->sum(std::span(terms), totals); });
    };
    return (term.dtype() == f32 ? sum_as(0.0F) : sum_as(0.0).to(term.dtype())).to(term.device());
}

std::string Ranks::broadcast(std::string text) const {
    if (size() == 1) return text;
    std::uint64_t length = text.size();
    transport_->broadcast(std::as_writable_bytes(std::span(&length, 1)));
    text.resize(length);
    transport_->broadcast(std::as_writable_bytes(std::span(text)));
    return text;
}

State Ranks::broadcast(const State& state) const {
    if (size() == 1) return state;
    using Layouts = std::map<std::string, std::pair<DType, std::vector<Index>>>;
    Layouts local_layouts;
    for (const auto& [name, value] : state)
        local_layouts[name] = {value.dtype(), {value.shape().begin(), value.shape().end()}};

    State result;
    for (const auto& entry : nlohmann::json::parse(broadcast(nlohmann::json(local_layouts).dump())).get<Layouts>()) {
        result[entry.first] = visit_element_type(entry.second.first, [&]<class T>(T) {
            return generate<T>(entry.second.second, [&](std::span<T> elements) {
                if (rank() == 0) std::ranges::copy(Elements<T>(state.at(entry.first)), elements.begin());
                transport_->broadcast(std::as_writable_bytes(elements));
            });
        });
    }
    return result;
}

void Ranks::abort(const std::string& message, int status) const {
    // If rank 0 has the same error, it terminates this rank during the delay, so the message is printed once.
    if (rank() > 0) std::this_thread::sleep_for(std::chrono::seconds(2));
    std::fputs(format_text("xgrad: {}{}\n", rank() > 0 ? format_text("rank {}: ", rank()) : "", message).c_str(),
               stderr);
    std::fflush(nullptr);
    if (size() > 1) transport_->abort(status);
    std::_Exit(status);
}

}  // namespace train
}  // namespace xg
