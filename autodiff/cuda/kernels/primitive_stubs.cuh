// Empty versions of the names from primitives/base.hpp that the primitives' structs use outside their formulas.
namespace xg::primitives {

enum class PrimitiveKind { reduce };
enum : unsigned { save_first, save_second, save_inputs, save_result };

template <PrimitiveKind>
struct Base {};
template <int, unsigned = 0>
struct Elementwise {};
template <int, unsigned = 0>
struct ExactElementwise {};
template <int, unsigned>
struct CostlyElementwise {};
struct View {};
struct Standalone {};

}  // namespace xg::primitives
