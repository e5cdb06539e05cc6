// How the lanes of a CUDA team share the work on one cell of run-time size, in shared memory.
//
// All lanes run the same code on the same values, and so take the same branches. They may read the
// cell anywhere, but write it only within CW_SPLIT, which deals out the steps of a loop, or
// CW_ONCE, which leaves a statement to one lane. Each has a barrier on both sides, so neither may
// hold another, nor a function that has one. A size that is a constant marks a lane's own
// variables, whose loops are not dealt out.
//
// Without CW_TEAM_LANES the team is one thread, and all of this is a plain loop or statement.
#pragma once

#include "cellwise/complex.hpp"

namespace cw {

#if defined(CW_TEAM_LANES)

inline constexpr bool kTeamwork = true;
inline constexpr int kTeamLanes = CW_TEAM_LANES;

CW_FN int team_lane() { return threadIdx.x % kTeamLanes; }

// Only its own lanes, since the teams of a warp take different numbers of steps.
CW_FN unsigned team_mask() { return ~0u >> (32 - kTeamLanes) << (threadIdx.x % 32 - team_lane()); }

template <class Size>
struct Section {
  static constexpr bool kShared = !requires { Size::value; };
  static constexpr int kLanes = kShared ? kTeamLanes : 1;
  static constexpr int kUnroll = kShared ? 1 : 4;  // Own variables need constant indices.
  const int lane = kShared ? team_lane() : 0;

  CW_FN explicit Section(Size) {
    if constexpr (kShared) __syncwarp(team_mask());  // The others have read what this overwrites.
  }
  CW_FN ~Section() {
    if constexpr (kShared) __syncwarp(team_mask());  // They see what this has written.
  }
};

#define CW_PRAGMA(text) _Pragma(#text)

// The empty branch keeps a later `else` from joining the macro's `if`.
#define CW_SPLIT(i, begin, end)                    \
  if (const ::cw::Section i##_team(end); false) {  \
  } else                                           \
    CW_PRAGMA(unroll(decltype(i##_team)::kUnroll)) \
  for (int i = (begin) + i##_team.lane; i < (end); i += i##_team.kLanes)
#define CW_ONCE_IN(size)                                      \
  if (const ::cw::Section section(size); section.lane != 0) { \
  } else

template <class V>
CW_FN V team_exchange(V value, int bit) {
  if constexpr (requires { value.im; }) {
    return {team_exchange(value.re, bit), team_exchange(value.im, bit)};
  } else {
    return __shfl_xor_sync(team_mask(), value, bit);
  }
}

// Combines what each lane has gathered in a CW_SPLIT. Two partners put the operands in the same
// order, so that all lanes end with the same bits even if `combine` is not symmetric.
template <class V, class Combine>
CW_FN V team_join(V value, Combine combine) {
#pragma unroll
  for (int bit = 1; bit < kTeamLanes; bit *= 2) {
    const V other = team_exchange(value, bit);
    const bool second = team_lane() & bit;
    value = combine(second ? other : value, second ? value : other);
  }
  return value;
}

CW_FN bool team_any(bool vote) { return __any_sync(team_mask(), vote); }
CW_FN bool team_all(bool vote) { return __all_sync(team_mask(), vote); }

#else

inline constexpr bool kTeamwork = false;

#define CW_SPLIT(i, begin, end) \
  CW_UNROLL                     \
  for (int i = (begin); i < (end); ++i)
#define CW_ONCE_IN(size)

template <class V, class Combine>
CW_FN V team_join(V value, Combine) {
  return value;
}

template <class M>
CW_FN M team_any(M vote) {
  return vote;
}
template <class M>
CW_FN M team_all(M vote) {
  return vote;
}

#endif

#define CW_ONCE CW_ONCE_IN(0)

template <class R>
CW_FN R team_max(R value) {
  return team_join(value, [](R a, R b) CW_LAMBDA { return max(a, b); });
}

template <class R>
CW_FN R team_min(R value) {
  return team_join(value, [](R a, R b) CW_LAMBDA { return min(a, b); });
}

template <class T>
CW_FN T team_sum(T value) {
  return team_join(value, [](T a, T b) CW_LAMBDA { return a + b; });
}

// Writes one element with a value that all lanes have computed.
template <class T>
CW_FN T put(T& element, T value) {
  CW_ONCE element = value;
  return value;
}

// The same, in the lanes of a pack that `where` holds. A team that is not among them does not wait.
template <class T>
CW_FN void put_where(Mask<T> where, T& element, T value) {
  if (!kTeamwork || any(where)) put(element, select(where, value, element));
}

}  // namespace cw
