#pragma once

#include <xgrad/autodiff/ir/layout.hpp>
#include <xgrad/autodiff/support/pool.hpp>
#include <xgrad/autodiff/support/ref.hpp>

#include <atomic>
#include <cstddef>
#include <memory>

namespace xg::detail {

/// The memory that a tensor and its views share. Pooled host elements follow this header in the same block.
struct alignas(block_alignment) Storage {
    ReferenceCount references{};
    std::byte* data = nullptr;
    Index size = 0;  ///< in bytes
    /// Frees `data`, if a backend allocated it separately from this header.
    void (*release)(std::byte* data, Index size) noexcept = nullptr;
    std::shared_ptr<void> owner{};  ///< keeps adopted elements alive, such as an xtensor array's
};

class Trace;

/// A tensor's value. It is immutable, except to the trace in which it is pending and to its sole owner.
struct Node {
    template <class... LayoutArguments>
    explicit Node(const LayoutArguments&... arguments) : layout(arguments...) {}

    ReferenceCount references{};
    int slot = 0;                         ///< the index among the values of `pending`
    std::atomic<const Trace*> pending{};  ///< the trace that has yet to compute the elements
    Ref<Storage> storage;
    std::byte* data = nullptr;  ///< the first element
    Index offset = 0;           ///< for a pending view, the distance in bytes from the start of its base
    Index index_bound = 0;      ///< if nonzero, all elements are known to be integers in [0, index_bound)
    Layout layout;
};

void destroy(Storage* storage) noexcept;
void destroy(Node* node) noexcept;

/// Uninitialized host memory from the pool.
Ref<Storage> make_host_storage(Index size);
/// A header for memory that was allocated elsewhere. The caller sets its fields.
inline Ref<Storage> make_external_storage() { return make_host_storage(0); }

/// A node without elements. The arguments are those of a `Layout` constructor.
template <class... LayoutArguments>
Ref<Node> make_node(const LayoutArguments&... arguments) {
    return Ref<Node>(new (allocate(sizeof(Node))) Node(arguments...));
}

/// Makes `node` a view of the storage of `source`, starting `offset` bytes after the first element of `source`.
inline void share_storage(Node& node, const Node& source, Index offset = 0) {
    node.storage = source.storage;
    node.data = source.data + offset;
}

/// Whether an update may overwrite the elements of `node`, given that the caller holds one reference to it.
inline bool can_overwrite(const Ref<Node>& node) {
    return node.unique() && node->storage.unique() && node->layout.contiguous;
}

}  // namespace xg::detail
