// The list of primitives, from which the primitive table and each backend's kernel table are generated.
#pragma once

#include <xgrad/autodiff/ir/instruction.hpp>

namespace xg::primitives {

template <class... Members>
struct TypeList {
    static constexpr int size = sizeof...(Members);

    template <class Member>
    static consteval int find_index() {
        static_assert((std::is_same_v<Member, Members> || ...), "add the primitive to primitives::List");
        int index = 0;
        (void)((std::is_same_v<Member, Members> || (++index, false)) || ...);
        return index;
    }
};

// clang-format off
using List = TypeList<
    /* arithmetic */ struct Add, struct Sub, struct Mul, struct Div, struct Neg, struct Square, struct Sqrt, struct Pow,
                     struct ScaledSquare,
    /* piecewise  */ struct Abs, struct Sign, struct Floor, struct Maximum, struct Minimum, struct ClampMin,
                     struct ClampMax, struct Where, struct MarkSingular,
    /* comparison */ struct Equal, struct NotEqual, struct Less, struct LessEqual, struct And, struct Or, struct Xor,
    /* analytic   */ struct Exp, struct Expm1, struct Log, struct Log1p, struct Sin, struct Cos, struct Tan, struct Asin,
                     struct Acos, struct Atan, struct Atan2, struct Sinh, struct Cosh, struct Erf, struct Erfc,
                     struct Gelu, struct GeluBackward, struct Lgamma, struct Polygamma,
    /* neural     */ struct Tanh, struct TanhBackward, struct TanhDoubleBackward, struct Sigmoid,
                     struct SigmoidBackward, struct Relu, struct ReluBackward, struct Softplus, struct MaskedScale,
                     struct SquaredError, struct SquaredErrorBackward, struct LogisticLoss,
                     struct LogisticLossBackward, struct Huber, struct LeakyRelu, struct Silu, struct SiluBackward,
    /* update     */ struct SgdUpdate, struct MomentumUpdate, struct AdamUpdate, struct AmsgradUpdate,
                     struct RmsUpdate, struct RmsMomentumUpdate, struct CenteredUpdate, struct CenteredMomentumUpdate,
    /* copy       */ struct Copy, struct Cat, struct SliceBackward,
    /* view       */ struct PassThrough, struct ReadVariable, struct Reshape, struct Permute, struct Broadcast,
                     struct Slice,
    /* reduction  */ struct Sum, struct Prod, struct Amax, struct Amin, struct Softmax, struct LogSoftmax,
                     struct ArgExtreme, struct Cumsum,
    /* norm       */ struct Norm, struct MeanSquare,
    /* indexing   */ struct Gather, struct ScatterAdd,
    /* linalg     */ struct Matmul, struct Cholesky, struct SolveTriangular, struct Solve, struct Logdet,
    /* windows    */ struct Conv, struct ConvBackwardInput, struct ConvBackwardWeight, struct MaxPool,
                     struct MaxPoolBackward, struct SumPool, struct SumPoolBackward,
    /* source     */ struct Iota, struct Random>;
// clang-format on

}  // namespace xg::primitives

namespace xg::detail {

template <class Primitive>
inline constexpr Op op_id = static_cast<Op>(primitives::List::find_index<Primitive>());

}  // namespace xg::detail
