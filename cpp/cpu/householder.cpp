// Householder's QR of cells with a short side, in double precision. On those LAPACK spends its time
// in calls, and its sums down whole columns lose accuracy. Here a long cell is cut into blocks of
// rows, which stay in the cache, and their stacked triangles are factored in turn (TSQR).
//
// A complex column is held as its 2m real parts. The Hermitian reflector along v is then two real
// ones, along v and along i·v, which are orthogonal. So one real loop does nearly all the work.
#include <algorithm>
#include <cmath>
#include <complex>
#include <vector>

#include "cpu/large_cells.hpp"
#include "cpu/matrix.hpp"
#include "cpu/reflections.hpp"

namespace cellwise {
namespace {

using Complex = std::complex<double>;
constexpr Index kLine = Reflections::kLine, kWidth = Reflections::kMostColumns;

// The reflectors of one block. They meet the columns of every matrix a few at a time.
class Reflectors {
 public:
  explicit Reflectors(Tasks& tasks) : tasks_(tasks) {}

  // Finds those of `a`, and writes its triangle to `r` unless that is empty.
  void factor(const Matrix& a, const Matrix& r) {
    parts_ = part_count(a.dtype);
    length_ = (a.rows * parts_ + kLine - 1) / kLine * kLine;
    count_ = std::min(a.rows, a.columns);
    lines_.resize((kWidth + count_ * parts_) * length_ / kLine);
    scales_.clear();
    phases_.clear();
    project(a, r);
  }

  // Writes the first rows of Qᴴ·x. While reflectors are missing, each column gives the next.
  void project(const Matrix& x, const Matrix& result) {
    for (Index first = 0; first < x.columns && goes_on(first); first += kWidth) {
      const Index width = std::min(kWidth, x.columns - first);
      for (Index c = 0; c < width; ++c) {
        std::fill_n(column(c + 1) - kLine, kLine, 0.0);
        x.load(first + c, column(c));
      }
      apply(0, std::ssize(scales_), 0, width);
      for (Index c = 0; c < width; ++c) {
        const Index j = std::ssize(scales_);
        if (j < count_) add(column(c), result.rows), apply(j, j + 1, c + 1, width);
        if (result.columns == 0) continue;
        turn(column(c), j, -1);
        result.store(first + c, column(c));
      }
    }
  }

  // Writes Q·top, or the first columns of Q if `top` is empty.
  void expand(const Matrix& top, const Matrix& q) {
    for (Index first = 0; first < q.columns && goes_on(first); first += kWidth) {
      const Index width = std::min(kWidth, q.columns - first);
      std::fill_n(column(0), width * length_, 0.0);
      for (Index c = 0; c < width; ++c) {
        top.columns ? top.load(first + c, column(c)) : void(column(c)[(first + c) * parts_] = 1);
        turn(column(c), count_, 1);
      }
      apply(top.columns ? count_ : std::min(count_, first + width), 0, 0, width);
      for (Index c = 0; c < width; ++c) q.store(first + c, column(c));
    }
  }

 private:
  struct alignas(kLine * sizeof(double)) Line {
    double parts[kLine];
  };

  // Lets Ctrl-C in. Once the job has ended, no later loop begins.
  bool goes_on(Index first) { return first % 64 != 0 || tasks_.wanted(); }

  // The columns in hand come first, and then the real vectors. All are padded with zeros.
  double* column(Index c) { return reinterpret_cast<double*>(lines_.data()) + c * length_; }
  double* vector(Index number) { return column(kWidth + number); }

  // The reflectors between `from` and `to`, in that direction, to the columns [first, end).
  void apply(Index from, Index to, Index first, Index end) {
    const Index step = from < to ? 1 : -1, shift = parts_ - 1;
    Index next = from * parts_ - (step < 0);
    for (Index left = std::abs(to - from) * parts_; left > 0 && first < end; left -= 2) {
      const Index second = left > 1 ? next + step : next;
      const Reflector pair[] = {{vector(next), scales_[next >> shift]},
                                {vector(second), scales_[second >> shift]}};
      const Index start = std::min(next, second) / kLine * kLine;
      loops_.apply[left > 1][end - first - 1](pair, column(first), start, length_);
      next += 2 * step;
    }
  }

  // Multiplies the first entries by the phases of R's diagonal, or by their conjugates.
  void turn(double* x, Index entries, double sign) const {
    for (Index i = 0; i < entries; ++i, x += parts_) {
      const double c = phases_[i].real(), s = sign * phases_[i].imag(), real = x[0];
      x[0] = parts_ == 1 ? real * c : real * c - x[1] * s;
      if (parts_ == 2) x[1] = real * s + x[1] * c;
    }
  }

  // Adds the reflector that clears a column below the diagonal. Its first `rows` become those of R.
  void add(double* x, Index rows) {
    const Index j = std::ssize(scales_), top = j * parts_, end = length_;
    const auto length_at = [&](double unit) {
      const auto sum =
          static_cast<const ScansOf<double>&>(scans(current_isa())).reductions[2].of_run;
      return std::sqrt(sum(reinterpret_cast<char*>(x + top), end - top, sizeof(double), unit));
    };
    double unit = 1, length = length_at(1);
    if (length < 0x1p-450 || length > 0x1p450) {  // A square may have left the range.
      unit = length < 1 ? 0x1p600 : 0x1p-600;
      length = length_at(unit);
    }
    const Complex head = Complex(x[top], parts_ == 2 ? x[top + 1] : 0) * unit;
    const double size = parts_ == 2 ? std::abs(head) : std::abs(head.real());
    const Complex phase = size > 0x1p-900 ? head / size : 1;  // A subnormal has no accurate phase.
    const double shrink = length == 0 ? 0 : 1 / (size + length);
    scales_.push_back(length == 0 ? 0 : 1 + size / length);
    phases_.push_back(length == 0 ? phase : -phase);

    double* const v = vector(top);
    std::fill_n(v, top, 0.0);
    for (Index i = top; i < end; ++i) v[i] = x[i] * unit * shrink;
    v[top] = phase.real();
    if (parts_ == 2) {
      v[top + 1] = phase.imag();
      for (Index i = 0; i < end; i += 2) v[end + i] = -v[i + 1], v[end + i + 1] = v[i];
    }
    std::fill(x + top, x + std::max(top, rows * parts_), 0.0);
    x[top] = length / unit;
  }

  Tasks& tasks_;
  const Reflections& loops_ = reflections(current_isa());
  int parts_ = 1;
  Index length_ = 0, count_ = 0;  // Of a column in doubles, and of the reflectors.
  std::vector<Line> lines_;
  std::vector<double> scales_;
  std::vector<Complex> phases_;
};

// As the arguments of `householder_qr`.
struct Factoring {
  Matrix a, b, q, r, c;

  double nanoseconds() const {
    const double side = std::min(a.rows, a.columns) * part_count(a.dtype);
    return (1 + side / 10) * part_count(a.dtype) * a.rows * (a.columns + b.columns + 2 * q.columns);
  }

  void run(Reflectors& reflectors, Poll poll) const {
    const Index blocks = a.rows / std::max<Index>(512 / part_count(a.dtype), 16 * a.columns);
    if (blocks > 3 && r.rows == a.columns) return in_blocks(blocks, reflectors, poll);
    reflectors.factor(a, r);
    reflectors.project(b, c);
    reflectors.expand({}, q);
  }

  void in_blocks(Index blocks, Reflectors& reflectors, Poll poll) const {
    const Index n = a.columns, rows = blocks * n, parts = part_count(a.dtype), item = 8 * parts;
    const DType wide = parts == 1 ? DType::float64 : DType::complex128;
    std::vector<double> memory(rows * (n + b.columns + q.columns) * parts);
    const auto stacked = [&](Index first, Index columns) {
      char* const data = reinterpret_cast<char*>(memory.data()) + first * rows * item;
      return Matrix{data, wide, rows, columns, item, rows * item};
    };
    const Factoring top{stacked(0, n), stacked(n, b.columns), stacked(n + b.columns, q.columns), r,
                        c};
    const auto for_blocks = [&](bool forms_q) {
      run_tasks(blocks, threads_for(nanoseconds()), poll, [&](Tasks& tasks) {
        Reflectors own(tasks);
        for (Index i; tasks.next(i);) {
          const Index first = a.rows * i / blocks, count = a.rows * (i + 1) / blocks - first;
          // To factor a block again costs less than to keep its reflectors in memory.
          own.factor(a.rows_from(first, count), forms_q ? Matrix{} : top.a.rows_from(i * n, n));
          if (forms_q) {
            own.expand(top.q.rows_from(i * n, n), q.rows_from(first, count));
          } else {
            own.project(b.rows_from(first, count), top.b.rows_from(i * n, n));
          }
        }
      });
    };
    for_blocks(false);
    top.run(reflectors, poll);
    if (q.columns) for_blocks(true);
  }
};

}  // namespace

void householder_qr(const Array& a, const Array* b, const Array* q, const Array& r, const Array* c,
                    Poll poll) {
  const auto of_cell = [&](Index i) {
    return Factoring{matrix_of(&a, i), matrix_of(b, i), matrix_of(q, i), matrix_of(&r, i),
                     matrix_of(c, i)};
  };
  const Index count = cell_count(a);
  // A lone cell leaves the pool to its blocks. With several, each thread does a cell's own.
  run_tasks(count, threads_for(count * of_cell(0).nanoseconds()), poll, [&](Tasks& tasks) {
    Reflectors reflectors(tasks);
    for (Index i; tasks.next(i);) of_cell(i).run(reflectors, count == 1 ? poll : nullptr);
  });
}

}  // namespace cellwise
