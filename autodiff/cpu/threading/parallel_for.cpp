#include <xgrad/autodiff/backend/parallel_for.hpp>
#include <xgrad/autodiff/cpu/threading/parallel.hpp>

namespace xg::detail {

int choose_thread_count(double nanoseconds) { return cpu::choose_thread_count(nanoseconds); }

void parallel_for(int thread_count, Index count, Index grain_size, const std::function<void(IndexRange, int)>& body) {
    cpu::run_parallel(thread_count, [&](const cpu::Worker& worker) {
        body(worker.partition().get_range(count, grain_size), worker.partition().index);
    });
}

}  // namespace xg::detail
