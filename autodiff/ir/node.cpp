#include <xgrad/autodiff/ir/node.hpp>

namespace xg::detail {

[[gnu::flatten]] Ref<Storage> make_host_storage(Index size) {
    auto* const block = static_cast<std::byte*>(allocate(sizeof(Storage) + static_cast<std::size_t>(size)));
    return Ref<Storage>(new (block) Storage{.data = block + sizeof(Storage), .size = size});
}

void destroy(Storage* storage) noexcept {
    const bool is_inline = storage->release == nullptr;
    const std::size_t block_size = sizeof(Storage) + static_cast<std::size_t>(is_inline ? storage->size : 0);
    if (!is_inline) storage->release(storage->data, storage->size);
    storage->~Storage();
    deallocate(storage, block_size);
}

[[gnu::flatten]] void destroy(Node* node) noexcept {
    node->~Node();
    deallocate(node, sizeof(Node));
}

}  // namespace xg::detail
