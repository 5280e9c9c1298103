#include <xgrad/autodiff/compile/program.hpp>

namespace xg::detail {
namespace {

static_assert(std::has_unique_object_representations_v<Program::Step>, "programs are compared as bytes");

template <class T>
std::string_view view_bytes(const AppendBuffer<T>& items) {
    return {reinterpret_cast<const char*>(items.data()), items.size() * sizeof(T)};
}

std::array<std::string_view, 5> view_fields(const Program& program) {
    return {view_bytes(program.steps), view_bytes(program.operands), view_bytes(program.layouts),
            view_bytes(program.fences), view_bytes(program.live_slots)};
}

}  // namespace

bool Program::operator==(const Program& other) const { return view_fields(*this) == view_fields(other); }

std::size_t Program::compute_hash() const {
    std::size_t hash = 0;
    for (const std::string_view field : view_fields(*this)) hash = 31 * hash + std::hash<std::string_view>()(field);
    return hash;
}

void Program::clear() {
    steps.clear();
    operands.clear();
    layouts.clear();
    fences.clear();
    live_slots.clear();
}

}  // namespace xg::detail
