#include <xgrad/autodiff/cpu/conv/im2col_table.hpp>

namespace xg::detail::cpu {
namespace {

/// Writes the lane permutations of a panel, one vector at a time.
class PermutationBuilder {
public:
    PermutationBuilder(const WindowGeometry& geometry, Index position, LanePermutation* next)
        : vertical_(geometry.vertical),
          horizontal_(geometry.horizontal),
          geometry_(geometry),
          height_(geometry.images[2]),
          width_(geometry.images[3]),
          image_(position / geometry.output.numel(2, 4)),
          row_(position / geometry.output[3] % geometry.output[2]),
          column_(position % geometry.output[3]),
          next_(next),
          aligns_loads_(horizontal_.stride > 1 && geometry.images.numel(0, 2) >= 256) {}

    LanePermutation* end() const { return next_; }

    /// If no lane's window crosses an edge, the permutations of adjacent taps differ only in offset, and are copied.
    void add_vector(Index lane_count) {
        compute_window_origins(lane_count);
        const Index bottom = Index{vertical_.size - 1} * vertical_.dilation;
        const Index right = Index{horizontal_.size - 1} * horizontal_.dilation;
        bool fits_vertically = true;
        bool fits_horizontally = true;
        for (const WindowOrigin& origin : origins_) {
            fits_vertically &= origin.y >= 0 && origin.y + bottom < height_;
            fits_horizontally &= origin.x >= 0 && origin.x + right < width_;
        }

        const LanePermutation* previous_row = nullptr;
        for (int y = vertical_.size - 1; y >= 0; --y) {
            LanePermutation* const row = next_;
            const bool copies_row = previous_row != nullptr && fits_vertically && !is_clamped_;
            if (copies_row) copy_shifted(previous_row, vertical_.dilation * width_);
            const LanePermutation* previous_tap = nullptr;
            for (int x = horizontal_.size - 1; x >= 0 && !copies_row; --x) {
                const LanePermutation* const tap = next_;
                if (previous_tap != nullptr && fits_horizontally && !is_clamped_) {
                    copy_shifted(previous_tap, horizontal_.dilation);
                } else {
                    add_tap(y, x);
                }
                previous_tap = tap;
            }
            previous_row = row;
        }
    }

private:
    /// The offset of a lane's plane, and the coordinates of its window's first tap.
    struct WindowOrigin {
        Index plane;
        Index y;
        Index x;
    };

    void compute_window_origins(Index lane_count) {
        origins_ = std::span(origin_storage_).first(static_cast<std::size_t>(lane_count));
        for (WindowOrigin& origin : origins_) {
            origin = {image_ * geometry_.images[1] * height_ * width_, row_ * vertical_.stride - vertical_.padding,
                      column_ * horizontal_.stride - horizontal_.padding};
            if (++column_ < geometry_.output[3]) continue;
            column_ = 0;
            if (++row_ < geometry_.output[2]) continue;
            row_ = 0;
            ++image_;
        }
        is_clamped_ = aligns_loads_;
    }

    void copy_shifted(const LanePermutation* first, Index shift) {
        for (const LanePermutation* const last = next_; first != last; ++next_) {
            *next_ = *first++;
            next_->offset -= shift;
        }
    }

    void add_tap(int tap_y, int tap_x) {
        const Index words_per_element =
            geometry_.element_bytes == 8 ? 2 : 1;  // a division triggers a GCC overflow warning
        const Index load_width = std::min(geometry_.lane_count, height_ * width_);
        LanePermutation blank{{}, {}, 0, false};
        blank.gather_indices.fill(-1);
        blank.scatter_indices.fill(-1);

        LanePermutation* permutation = &(*next_ = blank);
        Index start = -load_width;  // the offset of the vector that `permutation` reads
        for (Index lane = 0; lane < std::ssize(origins_); ++lane) {
            const WindowOrigin origin = origins_[static_cast<std::size_t>(lane)];
            const Index y = origin.y + Index{tap_y} * vertical_.dilation;
            const Index x = origin.x + Index{tap_x} * horizontal_.dilation;
            if (y < 0 || y >= height_ || x < 0 || x >= width_) continue;
            const Index source = origin.plane + y * width_ + x;
            if (source >= start + load_width) {
                if (start >= 0) *++permutation = blank;
                permutation->offset = start =
                    std::min(source - (aligns_loads_ ? (source - origin.plane) % load_width : 0),
                             origin.plane + height_ * width_ - load_width);
                is_clamped_ |= start != source;
            }
            for (Index word = 0; word < words_per_element; ++word) {
                const Index panel_word = lane * words_per_element + word;
                const Index plane_word = (source - start) * words_per_element + word;
                permutation->gather_indices[static_cast<std::size_t>(panel_word)] =
                    static_cast<std::int8_t>(plane_word);
                permutation->scatter_indices[static_cast<std::size_t>(plane_word)] =
                    static_cast<std::int8_t>(panel_word);
            }
        }
        permutation->is_last = true;
        next_ = permutation + 1;
        is_clamped_ |= start < 0;
    }

    WindowParams vertical_;
    WindowParams horizontal_;
    const WindowGeometry& geometry_;
    Index height_;
    Index width_;
    Index image_;  ///< `image_`, `row_` and `column_` are the next output position
    Index row_;
    Index column_;
    LanePermutation* next_;
    /// Strided taps read overlapping vectors, which is faster if they are aligned to be identical. Aligned permutations
    /// cannot be copied between taps, so this is profitable only with many planes.
    bool aligns_loads_;
    std::array<WindowOrigin, 16> origin_storage_{};
    std::span<WindowOrigin> origins_;
    /// Whether a permutation of the current vector is empty or loads from before its first element. A shifted copy of
    /// it could then read outside the plane.
    bool is_clamped_ = false;
};

}  // namespace

LanePermutation* build_panel_permutations(const WindowGeometry& geometry, IndexRange positions, LanePermutation* next) {
    PermutationBuilder builder(geometry, positions.begin, next);
    for (Index column = 0; column < positions.size(); column += geometry.lane_count)
        builder.add_vector(std::min(geometry.lane_count, positions.size() - column));
    return builder.end();
}

}  // namespace xg::detail::cpu
