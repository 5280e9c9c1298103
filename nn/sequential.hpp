#pragma once

#include <xgrad/nn/module.hpp>

namespace xg::nn {

/// Wraps a callable as a layer without members.
template <class Function>
class Lambda : public Layer {
public:
    explicit Lambda(Function function) : function_(std::move(function)) {}
    Tensor forward(const Tensor& x) override { return function_(x); }

private:
    Function function_;
};

/// An rvalue layer, or any callable from Tensor to Tensor.
template <class T>
concept LayerSource = std::derived_from<T, Layer> || (!std::derived_from<std::remove_cvref_t<T>, Module> &&
                                                      std::is_invocable_r_v<Tensor, std::decay_t<T>&, const Tensor&>);

/// Owns a layer of any type.
class AnyLayer {
public:
    template <LayerSource T>
    AnyLayer(T&& layer) {  // NOLINT(bugprone-forwarding-reference-overload): AnyLayer is no LayerSource
        if constexpr (std::derived_from<T, Layer>) {
            layer_ = std::make_shared<T>(std::forward<T>(layer));
        } else {
            layer_ = std::make_shared<Lambda<std::decay_t<T>>>(std::forward<T>(layer));
        }
    }

    AnyLayer(AnyLayer&&) = default;
    AnyLayer& operator=(AnyLayer&&) = default;

    /// Returns another owner of the same layer.
    AnyLayer share() const { return *this; }

    Layer& operator*() const { return *layer_; }
    Layer* operator->() const { return layer_.get(); }

private:
    AnyLayer(const AnyLayer&) = default;

    std::shared_ptr<Layer> layer_;
};

/// Applies layers in order. Each is named by its index, as in PyTorch.
class Sequential : public Layer {
public:
    Sequential() = default;
    template <LayerSource... Layers>
        requires(sizeof...(Layers) > 1 || (!std::same_as<Layers, Sequential> && ...))
    explicit(sizeof...(Layers) == 1) Sequential(Layers&&... layers) {
        (append(std::forward<Layers>(layers)), ...);
    }

    /// Adds a layer at the end.
    Sequential& append(AnyLayer layer);
    /// The number of layers.
    std::size_t size() const { return layers_.size(); }
    /// The layer at `index`.
    Layer& operator[](std::size_t index) const;
    /// The layer at `index`, which must be a `T`.
    template <std::derived_from<Layer> T>
    T& at(std::size_t index) const {
        T* const layer = dynamic_cast<T*>(&(*this)[index]);
        if (layer == nullptr) throw_type_mismatch(index);
        return *layer;
    }

    Tensor forward(const Tensor& x) override;
    void members(Visitor& visit) override;

private:
    [[noreturn]] static void throw_type_mismatch(std::size_t index);

    std::vector<AnyLayer> layers_;
};

}  // namespace xg::nn
