#pragma once

#include <xgrad/autodiff/ir/dtype.hpp>
#include <xgrad/autodiff/support/indexed_vector.hpp>

#include <algorithm>
#include <numeric>

namespace xg::detail {

/// A segment tree over nonnegative numbers. Adding to a range and finding a range's maximum take logarithmic time.
class RangeMaxTree {
public:
    explicit RangeMaxTree(const IndexedVector<Index>& values) : root_{0, 0, values.count()}, nodes_(2 * values.size()) {
        if (!values.empty()) build_subtree(root_, values);
    }

    /// Zero if [begin, end) is empty.
    Index find_max(int begin, int end) const { return begin < end ? find_max(root_, begin, end) : 0; }
    /// `amount` must not be negative.
    void add_to_range(int begin, int end, Index amount) {
        if (begin < end) add_to_range(root_, begin, end, amount);
    }

private:
    /// The nodes are stored in preorder.
    struct Subtree {
        int get_middle() const { return std::midpoint(begin, end); }
        Subtree get_left() const { return {node + 1, begin, get_middle()}; }
        Subtree get_right() const { return {node + 2 * (get_middle() - begin), get_middle(), end}; }

        int node;
        int begin;
        int end;
    };
    struct TreeNode {
        Index max = 0;     ///< includes `addend`, but not the ancestors' addends
        Index addend = 0;  ///< applies to the whole subtree
    };

    Index build_subtree(const Subtree& tree, const IndexedVector<Index>& values) {
        Index& max = nodes_[tree.node].max;
        max = tree.end - tree.begin == 1
                  ? values[tree.begin]
                  : std::max(build_subtree(tree.get_left(), values), build_subtree(tree.get_right(), values));
        return max;
    }

    Index find_max(const Subtree& tree, int begin, int end) const {
        if (end <= tree.begin || tree.end <= begin) return 0;
        const TreeNode& node = nodes_[tree.node];
        if (begin <= tree.begin && tree.end <= end) return node.max;
        return node.addend + std::max(find_max(tree.get_left(), begin, end), find_max(tree.get_right(), begin, end));
    }

    void add_to_range(const Subtree& tree, int begin, int end, Index amount) {
        if (end <= tree.begin || tree.end <= begin) return;
        TreeNode& node = nodes_[tree.node];
        if (begin <= tree.begin && tree.end <= end) {
            node.max += amount;
            node.addend += amount;
            return;
        }
        add_to_range(tree.get_left(), begin, end, amount);
        add_to_range(tree.get_right(), begin, end, amount);
        node.max = node.addend + std::max(nodes_[tree.get_left().node].max, nodes_[tree.get_right().node].max);
    }

    Subtree root_;
    IndexedVector<TreeNode> nodes_;
};

}  // namespace xg::detail
