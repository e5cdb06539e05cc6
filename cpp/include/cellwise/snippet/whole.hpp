// Arrays that a snippet gets whole, and adding to them from many threads.
#pragma once

#include "cellwise/snippet/complex.hpp"

namespace cw::snippet {

// Returns what was there before. The two parts of a complex number are added one after the other.
template <class V>
CW_FN V add_atomically(V* to, V value) {
  if constexpr (is_complex<V>) {
    return {add_atomically(&to->re, value.re), add_atomically(&to->im, value.im)};
  } else {
    static_assert(sizeof(V) >= 4, "atomic_add needs elements of 32 or 64 bits");
#if CW_DEVICE
    using Word = If<Integer<V> && sizeof(V) == 8, unsigned long long, V>;
    return V(atomicAdd(reinterpret_cast<Word*>(to), Word(value)));
#else
    if constexpr (Integer<V>) {
      return __atomic_fetch_add(to, value, __ATOMIC_RELAXED);
    } else {
      constexpr int kOrder = __ATOMIC_RELAXED;
      V old, updated;
      __atomic_load(to, &old, kOrder);
      do {
        updated = old + value;
      } while (!__atomic_compare_exchange(to, &old, &updated, true, kOrder, kOrder));
      return old;
    }
#endif
  }
}

template <int kRank>
struct Strided {
  char* cw_data;
  Index cw_shape[kRank], cw_stride[kRank];
  int cw_argument;
  bool cw_shared;  // For an adjoint: other threads add to the same memory.

  template <class... I>
  CW_FN char* cw_address(I... index) const {
    static_assert(sizeof...(I) == kRank, "this needs one index for each axis");
    static_assert((Integer<I> && ...), "an index must be an integer");
    const Index at[] = {Index(index)...};
    char* address = cw_data;
    CW_UNROLL
    for (int axis = 0; axis < kRank; ++axis) {
      if (CW_CHECKED && !in_range(cw_argument, axis, at[axis], cw_shape[axis])) {
        return reinterpret_cast<char*>(context().fault->spare);
      }
      address += at[axis] * cw_stride[axis];
    }
    return address;
  }
};

template <class Stored, class Value, int kRank>
struct Readable : Strided<kRank> {
  static constexpr int cw_item_bytes = sizeof(Stored);

  CW_FN decltype(auto) operator()(auto... index) const {
    const Stored& element = *reinterpret_cast<const Stored*>(this->cw_address(index...));
    if constexpr (is_same<Stored, Value>) {
      return element;
    } else {
      return cast<Value>(element);
    }
  }
  CW_FN decltype(auto) operator[](auto index) const { return (*this)(index); }
};

template <class Value, int kRank>
struct Writable : Strided<kRank> {
  static constexpr int cw_item_bytes = sizeof(Value);

  CW_FN Value& operator()(auto... index) const {
    return *reinterpret_cast<Value*>(this->cw_address(index...));
  }
  CW_FN Value& operator[](auto index) const { return (*this)(index); }
};

// An element of a whole adjoint. Other threads may be adding to it, so it cannot be read or set.
template <class Stored>
class AddOnly {
 public:
  CW_FN AddOnly(Stored* to, bool shared) : to_(to), shared_(shared) {}
  AddOnly& operator=(const AddOnly&) = delete;

  CW_FN void operator+=(Stored value) const {
    if (shared_) {
      add_atomically(to_, value);
    } else {
      *to_ += value;
    }
  }
  CW_FN void operator-=(Stored value) const { *this += -value; }

 private:
  Stored* to_;
  bool shared_;
};

// `kOwn` says that each thread keeps to elements that no other touches.
template <class Stored, int kRank, bool kOwn>
struct Adjoint : Strided<kRank> {
  static constexpr int cw_item_bytes = sizeof(Stored);

  CW_FN AddOnly<Stored> operator()(auto... index) const {
    return {reinterpret_cast<Stored*>(this->cw_address(index...)), !kOwn && this->cw_shared};
  }
  CW_FN AddOnly<Stored> operator[](auto index) const { return (*this)(index); }
};

}  // namespace cw::snippet

namespace cw::math {

template <class V>
  requires(snippet::Number<V> || snippet::is_complex<V>)
CW_FN V atomic_add(V& element, auto value) {
  return snippet::add_atomically(&element, V(value));
}

template <class V>
CW_FN V atomic_add(V* element, auto value) {
  return atomic_add(*element, value);
}

template <class Stored>
CW_FN void atomic_add(const snippet::AddOnly<Stored>& element, auto value) {
  element += value;
}

// The array, its indices, and then the value.
CW_FN auto atomic_add(auto& array, auto i, auto value) { return atomic_add(array(i), value); }
CW_FN auto atomic_add(auto& array, auto i, auto j, auto value) {
  return atomic_add(array(i, j), value);
}
CW_FN auto atomic_add(auto& array, auto i, auto j, auto k, auto value) {
  return atomic_add(array(i, j, k), value);
}

}  // namespace cw::math
