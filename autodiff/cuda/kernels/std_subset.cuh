// The subset of the standard library that the formulas and kernels use. NVRTC provides none of it.
namespace std {

template <class T>
constexpr T min(T a, T b) {
    return a < b ? a : b;
}
template <class T>
constexpr T max(T a, T b) {
    return a < b ? b : a;
}

template <class T, int Count>
struct array {
    T& operator[](int index) { return items[index]; }
    const T& operator[](int index) const { return items[index]; }
    T& back() { return items[Count - 1]; }

    T items[Count];
};
template <class T, class... Others>
array(T, Others...) -> array<T, 1 + sizeof...(Others)>;

struct identity {
    auto operator()(auto value) const { return value; }
};

template <class... Items>
struct tuple {};
template <class First, class... Others>
struct tuple<First, Others...> {
    const First& first;
    tuple<Others...> others;
};

constexpr tuple<> tie() { return {}; }
template <class First, class... Others>
tuple<First, Others...> tie(const First& first, const Others&... others) {
    return {first, tie(others...)};
}

template <int Index, class... Items>
const auto& get(const tuple<Items...>& items) {
    if constexpr (Index == 0) {
        return items.first;
    } else {
        return get<Index - 1>(items.others);
    }
}

template <class T>
struct numeric_limits {
    static constexpr bool has_infinity = T(0.5) != 0;
    static constexpr T infinity() { return has_infinity ? T(__builtin_bit_cast(float, 0x7F800000)) : T(); }
    static constexpr T max() { return T(~0ULL >> 1); }                             // valid for Index only
    static constexpr T min() { return T(sizeof(T) == 4 ? 0x1p-126 : 0x1p-1022); }  // valid for floats only
};

namespace numbers {
constexpr double pi = 3.141592653589793;
constexpr double inv_sqrtpi = 0.5641895835477563;
constexpr double sqrt2 = 1.4142135623730951;
}  // namespace numbers

}  // namespace std
