#include <xgrad/autodiff/cpu/gemm/gemm.hpp>
#include <xgrad/autodiff/cpu/loop/loop.hpp>

#include <limits>

namespace xg::detail::cpu {
namespace {

/// The number of column strips that minimizes the work of the slowest of `thread_count` threads.
int choose_column_strip_count(const Loop& loop, Index band_count, int thread_count) {
    // The overhead of a thread's rectangle: a matmul packs B for each band of rows, and reads A for each strip. With
    // cached panels, a few rows are enough to hide the reads of B.
    const bool has_packing_cost =
        loop.matmul && !(loop.matmul->cached_panels && loop.row_count >= Index{8} * thread_count);
    const Index row_overhead = has_packing_cost ? 6 : 0;
    const Index column_overhead = loop.matmul ? 8 : 32;
    int best_strip_count = 1;
    Index min_cost = std::numeric_limits<Index>::max();
    for (int strip_count = 1; strip_count <= thread_count && loop.can_split_columns; ++strip_count) {
        if (thread_count % strip_count != 0) continue;
        const WorkPartition first{0, thread_count / strip_count};
        const Index row_count = first.get_range(band_count).size() * std::min(loop.row_granularity, loop.row_count);
        const Index plane_count = first.get_range(loop.planes.numel()).size();  // each has its own B
        const Index column_count =
            WorkPartition{0, strip_count}.get_range(loop.column_count, loop.column_granularity).size();
        if (const Index cost = (row_count + plane_count * row_overhead) * (column_count + column_overhead);
            cost < min_cost) {
            min_cost = cost;
            best_strip_count = strip_count;
        }
    }
    return best_strip_count;
}

void run_rectangle(LoopCursor& cursor, Index plane, IndexRange rows, IndexRange columns) {
    const Loop& loop = cursor.loop();
    if (loop.matmul) return run_matmul(cursor, *loop.matmul, plane, rows, columns);
    for (Index row = rows.begin; row < rows.end; row += loop.tile_height) {
        for (Index column = columns.begin; column < columns.end; column += loop.tile_width) {
            cursor.move_to(plane, row, column);
            cursor.run(loop.steps, std::min(loop.tile_height, rows.end - row),
                       std::min(loop.tile_width, columns.end - column));
        }
    }
}

}  // namespace

bool partitions_rows_evenly(const Loop& loop, int thread_count) {
    const bool is_even = loop.planes.empty() ? loop.row_count % (loop.row_granularity * thread_count) == 0
                                             : loop.planes.numel() % thread_count == 0;
    return is_even &&
           choose_column_strip_count(loop, loop.planes.numel() * divide_up(loop.row_count, loop.row_granularity),
                                     thread_count) == 1;
}

void run_loop(const Loop& loop, std::byte* const* addresses, std::byte* scratch, WorkPartition partition) {
    LoopCursor cursor(loop, addresses, scratch);
    if (!loop.setup.empty()) {
        cursor.move_to(0, 0, 0);
        cursor.run(loop.setup, loop.tile_height, loop.tile_width);
    }
    if (partition.count == 1 && loop.planes.empty())
        return run_rectangle(cursor, 0, {0, loop.row_count}, {0, loop.column_count});

    // A band is `row_granularity` rows of one plane.
    const Index bands_per_plane = divide_up(loop.row_count, loop.row_granularity);
    const Index band_count = loop.planes.numel() * bands_per_plane;
    const int strip_count = choose_column_strip_count(loop, band_count, partition.count);
    const IndexRange columns =
        WorkPartition{partition.index % strip_count, strip_count}.get_range(loop.column_count, loop.column_granularity);
    const IndexRange range =
        WorkPartition{partition.index / strip_count, partition.count / strip_count}.get_range(band_count);
    for (Index band = range.begin; band < range.end && columns.size() > 0;) {
        const Index first = band % bands_per_plane;
        const Index count = std::min(bands_per_plane - first, range.end - band);
        run_rectangle(cursor, band / bands_per_plane,
                      {first * loop.row_granularity, std::min((first + count) * loop.row_granularity, loop.row_count)},
                      columns);
        band += count;
    }
}

}  // namespace xg::detail::cpu
