#pragma once

#include <atomic>
#include <utility>

namespace xg::detail {

/// An intrusive reference count. It avoids atomic read-modify-write instructions where it can, because they are a
/// large fraction of the time to record an op.
class ReferenceCount {
public:
    int count() const { return count_.load(std::memory_order_acquire); }
    void increment() { count_.fetch_add(1, std::memory_order_relaxed); }
    /// A non-atomic increment, for an object that is not yet visible to other threads.
    void increment_unshared() { count_.store(count_.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed); }
    /// Returns whether the caller held the last reference.
    bool decrement() { return count() == 1 || count_.fetch_sub(1, std::memory_order_acq_rel) == 1; }

private:
    std::atomic<int> count_ = 1;
};

/// An intrusive shared pointer. `T` has a `ReferenceCount references`, and `destroy(T*)` frees it.
template <class T>
class Ref {
public:
    Ref() = default;
    /// Adopts one reference, without incrementing the count.
    explicit Ref(T* object) : object_(object) {}
    Ref(const Ref& other) : object_(other.object_) {
        if (object_ != nullptr) object_->references.increment();
    }
    Ref(Ref&& other) noexcept : object_(std::exchange(other.object_, nullptr)) {}
    Ref& operator=(Ref other) noexcept {
        std::swap(object_, other.object_);
        return *this;
    }
    ~Ref() {
        if (object_ != nullptr && object_->references.decrement()) destroy(object_);
    }

    /// A non-atomic copy, for an object that is not yet visible to other threads.
    Ref copy_unshared() const {
        object_->references.increment_unshared();
        return Ref(object_);
    }

    int use_count() const { return object_->references.count(); }
    bool unique() const { return use_count() == 1; }
    T* get() const { return object_; }
    T& operator*() const { return *object_; }
    T* operator->() const { return object_; }
    explicit operator bool() const { return object_ != nullptr; }

private:
    T* object_ = nullptr;
};

}  // namespace xg::detail
