// im2col: the patches that a sliding window covers, one panel at a time.
//
// A window slides over `images` (batch, channels, height, width), with one position per element of a plane of `output`.
// A panel has one column per position in a range, and one row per channel and tap of the window. The mapping is the
// same for every plane, so it is computed once, as a table of lane permutations. Each loads one vector of the plane and
// permutes it into one vector of the panel, so the kernels need no cases for stride, padding or dilation. If planes are
// small, the range of positions spans a bundle of several images.
#pragma once

#include <xgrad/autodiff/cpu/conv/im2col_table.hpp>
#include <xgrad/autodiff/cpu/kernels/standalone.hpp>

namespace xg::detail::cpu {

/// The operands of a convolution or pooling primitive, named by their role in the forward pass.
struct WindowOperands {
    explicit WindowOperands(const KernelCall& call);

    ArrayView images;
    ArrayView output;
    /// The weights, or a second array with the shape of `images`. Its data is null if there is none.
    ArrayView auxiliary{};
    std::byte* bias = nullptr;
    WindowGeometry geometry{};
};

struct Panel {
    Index bundle_size;   ///< the number of images in its bundle
    Index first_image;   ///< of the bundle
    IndexRange columns;  ///< output positions within the bundle
    Index stride;        ///< between rows, in elements; a multiple of the vector width
    const LanePermutation* permutations;
};

class Patches {
public:
    /// A panel has at most `max_column_count` columns, which must be a multiple of 16.
    Patches(const WindowOperands& operands, Index max_column_count);

    Index tap_count() const { return geometry_.tap_count(); }
    Index count_panels_per_image() const { return divide_up(position_count_, max_column_count_); }
    /// The most panels that `for_each_bundle` visits in one of `chunk_count` chunks of the batch.
    Index count_panels_per_chunk(Index chunk_count) const;
    /// The size of a panel or tile with `row_count` rows.
    Index get_panel_bytes(Index row_count) const { return row_count * max_column_count_ * geometry_.element_bytes; }
    /// The size of the `permutations` buffer that `for_each_bundle` needs.
    Index get_permutation_bytes() const {
        return round_up(max_permutation_count_ * Index{sizeof(LanePermutation)}, 64);
    }

    /// Calls `action(bundle, panels)` for each bundle of `images`, with this `partition` of its panels. If their
    /// permutations don't all fit in the buffer, it iterates over the images once per section of the panels.
    template <class Action>
    void for_each_bundle(IndexRange images, WorkPartition partition, std::byte* permutations, const Action& action) {
        while (images.size() > 0) {
            const Index bundle_size = choose_bundle_size(images.size());
            const Index end = images.end - images.size() % bundle_size;
            const IndexRange range = partition.get_range(divide_up(bundle_size * position_count_, max_column_count_));
            for (Index next = range.begin; next < range.end;) {
                const std::span<Panel> panels = build_section(bundle_size, {next, range.end}, permutations);
                for (Index image = images.begin; image < end; image += bundle_size) {
                    for (Panel& panel : panels) panel.first_image = image;
                    action(IndexRange{image, image + bundle_size}, std::span<const Panel>(panels));
                }
                next += std::ssize(panels);
            }
            images.begin = end;
        }
    }

    /// Runs `kernel` on `channels` of `images`. A kernel that adds to the images accumulates each element in the order
    /// of the output positions, however those are split into panels.
    void run(WindowKernels::Kernel WindowKernels::* kernel, const Panel& panel, const ArrayView& images,
             IndexRange channels, const Block& rows, std::byte* extra = nullptr) const;
    /// The address of the first plane of `channels` in the panel's first image.
    std::byte* get_planes(const Panel& panel, const ArrayView& images, IndexRange channels) const;
    /// Fills planes of the images or the output with their channel's element of `bias`, or with zero if `bias` is null.
    void initialize_planes(const ArrayView& array, IndexRange bundle, IndexRange channels,
                           std::byte* bias = nullptr) const;

    /// The panel's columns of `output` as a (channels, columns) block: in place, or in `tile` if they span several
    /// images.
    Block get_output_block(const Panel& panel, const ArrayView& output, IndexRange channels, std::byte* tile) const;
    /// Copies the panel's columns of `output` to or from `block`, unless `block` aliases them.
    void read(const Panel& panel, const ArrayView& output, IndexRange channels, const Block& block) const {
        copy_columns(panel, output, channels, block, false);
    }
    void write(const Panel& panel, const ArrayView& output, IndexRange channels, const Block& block) const {
        copy_columns(panel, output, channels, block, true);
    }

private:
    static constexpr std::size_t max_panel_count = 64;

    Index choose_bundle_size(Index image_count) const;
    Index count_panels(Index image_count) const;
    /// Builds the permutations of as many leading `panels` as fit in the buffer, and returns those panels.
    std::span<Panel> build_section(Index bundle_size, IndexRange panels, std::byte* permutations);
    void copy_columns(const Panel& panel, const ArrayView& output, IndexRange channels, const Block& block,
                      bool is_write) const;

    WindowGeometry geometry_;
    DType dtype_;
    BlockCopy copy_;
    Index plane_size_;
    Index position_count_;
    Index max_column_count_;
    Index max_permutation_count_;

    std::array<Panel, max_panel_count> section_;
    std::size_t section_size_ = 0;
    std::array<Index, 3> section_key_{};
};

/// One thread's range of images. If there are too few images, several threads get the same range, and split it along
/// another axis by `remainder`.
struct ImagePartition {
    ImagePartition(WorkPartition partition, Index count);

    IndexRange images;
    WorkPartition remainder;
};

}  // namespace xg::detail::cpu
