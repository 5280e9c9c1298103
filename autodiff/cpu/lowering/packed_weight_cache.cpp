// Panels of B that are packed once and reused: a recurrent loop multiplies by the same weight at every time step, and a
// frozen function's weights are constant.
#include <xgrad/autodiff/cpu/gemm/gemm.hpp>
#include <xgrad/autodiff/cpu/lowering/jobs.hpp>

#include <map>

namespace xg::detail::cpu {
namespace {

/// Matmuls that read the same B, and split it into the same panels on each thread.
struct PanelGroup {
    const Loop* loop;  ///< the loop of the first matmul
    Index bytes;
    std::vector<LoopMatmul*> matmuls{};
};

auto group_matmuls_by_panels(std::span<Job> jobs) {
    std::map<std::array<Index, 14>, PanelGroup> groups;
    for (Job& job : jobs) {
        Loop* const loop = std::get_if<Loop>(&job.work);
        if (loop == nullptr || !loop->matmul || loop->matmul->uses_dot_products || !loop->planes.empty()) continue;
        LoopMatmul& matmul = *loop->matmul;
        const Binding& b = loop->bindings[matmul.b];
        const Index bytes =
            round_up(matmul.inner_size * get_padded_width(*loop, loop->column_count) * matmul.element_bytes, 64);
        const auto group = groups
                               .try_emplace({b.slot, b.row_stride, b.column_stride, matmul.element_bytes,
                                             matmul.kernels->pack_bf16_pairs != nullptr ? 1 : 0, matmul.inner_size,
                                             matmul.panel_inner_size, loop->row_count, loop->column_count,
                                             loop->tile_width, loop->row_granularity, loop->column_granularity,
                                             loop->can_split_columns ? 1 : 0, job.max_thread_count},
                                            PanelGroup{loop, bytes})
                               .first;
        group->second.matmuls.push_back(&matmul);
    }
    return groups;
}

}  // namespace

Index cache_packed_weights(std::span<Job> jobs, Index scratch_bytes) {
    constexpr std::size_t min_use_count = 4;
    constexpr Index max_bytes = Index{32} << 20;
    Index end = scratch_bytes = round_up(scratch_bytes, 64);
    for (const auto& [key, group] : group_matmuls_by_panels(jobs)) {
        if (group.matmuls.size() < min_use_count || end + group.bytes - scratch_bytes > max_bytes) continue;
        for (LoopMatmul* matmul : group.matmuls)
            matmul->cached_panels = CachedPanels{scratch_slot, end, matmul == group.matmuls.front()};
        end += group.bytes;
    }
    return end;
}

std::vector<Ref<Storage>> pack_constants(std::span<Job> jobs, std::vector<std::byte*>& constants) {
    std::vector<Ref<Storage>> packed;
    for (const auto& [key, group] : group_matmuls_by_panels(jobs)) {
        const LoopMatmul& first = *group.matmuls.front();
        if (constants[static_cast<std::size_t>(group.loop->bindings[first.b].slot)] == nullptr) continue;
        for (LoopMatmul* matmul : group.matmuls)
            matmul->cached_panels = CachedPanels{static_cast<int>(constants.size()), 0, false};
        constants.push_back(packed.emplace_back(make_host_storage(group.bytes))->data);
        pack_panels(*group.loop, first, constants.data());
    }
    return packed;
}

}  // namespace xg::detail::cpu
