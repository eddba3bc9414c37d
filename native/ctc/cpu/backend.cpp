// The CPU back end: cuts each request into tasks for the kernels, and runs those on the threads. No
// result depends on how the work is cut.
#include "ctc/cpu/backend.h"

#include <numeric>
#include <vector>

#include "base/arena.h"
#include "base/errors.h"
#include "base/system.h"
#include "cpu/parallel.h"
#include "ctc/best_path.h"
#include "ctc/checks.h"
#include "ctc/cpu/kernels.h"
#include "ctc/head.h"
#include "ctc/paths.h"
#include "ctc/reduction.h"
#include "ctc/saved.h"

namespace ctcx::cpu {
namespace {

// A rough time in nanoseconds.
double sequence_time(Index frames, Index classes, Index labels) {
  return double(frames) * (2 * row_time(classes) + double(labels));
}

int workers_for(const Sizes& sizes, int threads) {
  return cpu::workers_for(
      double(sizes.batch) * sequence_time(sizes.frames, sizes.classes, sizes.labels), threads);
}

// How many rows make a task: enough to hide the cost of taking one.
Index rows_per_task(Index classes) { return Index(std::max(1.0, 20e3 / row_time(classes))); }

// The order in which sequences are started, and how many of them make a task.
struct Schedule {
  std::vector<Index> order;
  Index per_task;
};

// Long sequences go one at a time, slowest first, so that no thread starts a long one last. Short
// ones go in runs of neighbours, since two threads that work side by side in memory take lines of
// the cache from each other.
Schedule schedule_for(const std::vector<Sequence>& sequences, const Sizes& sizes, int workers) {
  constexpr double kLongestRun = 50e3;  // in nanoseconds
  constexpr double kFewestRunsEach = 8;
  const double time = sequence_time(sizes.frames, sizes.classes, sizes.labels) + 1;
  const double run =
      std::min(kLongestRun / time, double(sizes.batch) / (kFewestRunsEach * workers));
  Schedule schedule{vector_for_sequences<Index>(sizes.batch), std::max<Index>(Index(run), 1)};
  std::iota(schedule.order.begin(), schedule.order.end(), 0);
  if (schedule.per_task > 1) return schedule;
  std::ranges::stable_sort(schedule.order, std::greater{}, [&](Index b) {
    return sequence_time(sequences[b].frames, sizes.classes, sequences[b].labels);
  });
  return schedule;
}

// Faulting in a fresh result costs more than computing it, unless the pages are huge ones.
void prefer_huge_pages(const Tensor& out) {
  Index reach = 1;
  for (int axis = 0; axis < out.rank; ++axis) reach += (out.shape[axis] - 1) * out.strides[axis];
  if (reach != out.count()) return;  // a huge page would make the gaps between rows resident too
  os::prefer_huge_pages(out.data, reach * bytes_of(out.dtype));
}

// What the operations that go through a lattice take from the workspace.
struct WorkerMemory {
  // The normalisers live in the saved tensor. If the caller wants none, they get one with no
  // columns.
  template <class Op>
  WorkerMemory(Arena& arena, SequenceKernel<Op> kernel, const Op& op, const Sizes& sizes,
               const Tensor& saved, int threads)
      : workers(workers_for(sizes, threads)),
        normalizers(saved.given() ? saved : take_normalizers(arena, sizes, op.dtype())),
        scratch_bytes(kernel.scratch_bytes(op)),
        scratch(arena.take<char>(std::min<Index>(workers, sizes.batch) * scratch_bytes)) {}

  void* scratch_of(int worker) const { return scratch + worker * scratch_bytes; }

  int workers;
  Tensor normalizers;
  Index scratch_bytes;  // for each worker
  char* scratch;
};

WorkerMemory memory_for(Arena& arena, const Forward& op, int threads) {
  return {arena, kernels().loss, op, op.problem.sizes, op.saved, threads};
}
WorkerMemory memory_for(Arena& arena, const LossAndGradient& op, int threads) {
  return {arena,  kernels().loss_and_gradient, op, op.forward.problem.sizes, op.forward.saved,
          threads};
}
WorkerMemory memory_for(Arena& arena, const Align& op, int threads) {
  return {arena, kernels().alignment, op, op.problem.sizes, {}, threads};
}

// The operands' shapes may show only that there are no more labels than frames. On the CPU the true
// number can be read from the saved tensor, and planning for that takes far less memory.
HessianProduct planned_for_its_labels(HessianProduct op) {
  Index most = op.sizes.columns() - 1;
  with_real(op.dtype(), [&]<class Real>(Real) {
    for (Index b = 0; b < op.sizes.batch; ++b)
      most = std::max(most, Saved<Real>(op.gradient.saved, b).labels(op.sizes.labels));
  });
  op.sizes.labels = most;
  return op;
}

WorkerMemory memory_for(Arena& arena, const HessianProduct& asked, int threads) {
  const HessianProduct op = planned_for_its_labels(asked);
  return {arena, kernels().hessian_product, op, op.sizes, op.gradient.saved, threads};
}

// Calls `body(b, begin, end)` for pieces of every sequence's frames.
template <class Body>
void for_frames(const Threads& threads, int workers, const Tensor& logits, Body body) {
  const Index frames = logits.shape[1], step = rows_per_task(logits.shape[2]);
  const Index pieces = ceil_div(frames, step);
  parallel_for(threads, workers, logits.shape[0] * pieces, [&](Index task, int) {
    const Index begin = task % pieces * step;
    body(task / pieces, begin, std::min(begin + step, frames));
    poll_interrupt(step * logits.shape[2]);
  });
}

// Usually a sequence's thread finds the normalisers as its lattice comes to them. They are all
// found first in two cases: when there are too few sequences to keep every thread busy, and when
// the lattice is so long that a NaN should be noticed before starting on it.
bool finds_rows_first(const Sizes& sizes, int threads) {
  constexpr Index kLongLattice = 10'000;
  return sizes.batch < workers_for(sizes, threads) || sizes.frames > kLongLattice;
}

template <class Op>
void solve(const Op& op, SequenceKernel<Op> kernel, const Problem& problem,
           const std::vector<Sequence>& sequences, const Context& context) {
  Arena arena(context.workspace);
  const WorkerMemory memory = memory_for(arena, op, context.threads.count);
  const auto normalize = [&](Index b, Index begin, Index end) {
    kernels().normalize(problem, memory.normalizers, sequences[b], b, begin, end);
  };

  const bool rows_first = finds_rows_first(problem.sizes, context.threads.count);
  if (rows_first) for_frames(context.threads, memory.workers, problem.logits, normalize);

  const auto run_stages = [&, callers_mode = FloatMode::current()](Index tasks, const auto& body) {
    // This runs inside a kernel. If the framework's pool started a thread now, that thread would
    // inherit the kernels' floating-point mode and keep it, so the caller's mode is put back first.
    const FloatMode mode(callers_mode);
    parallel_for(context.threads, memory.workers, tasks, [&](Index task, int) { body(task); });
  };
  const bool alone = rows_first && problem.sizes.batch == 1;
  const SequenceThreads threads{alone ? memory.workers : 1, run_stages};
  const Schedule schedule = schedule_for(sequences, problem.sizes, memory.workers);
  const Index batch = problem.sizes.batch, step = schedule.per_task;
  parallel_for(context.threads, memory.workers, ceil_div(batch, step), [&](Index task, int worker) {
    for (Index i = task * step; i < std::min(batch, (task + 1) * step); ++i) {
      const Index b = schedule.order[i];
      kernel.run(op, {memory.normalizers, sequences[b], b, rows_first, threads},
                 memory.scratch_of(worker));
    }
  });
}

void execute(const Forward& op, const Context& context) {
  if (op.saved.given()) prefer_huge_pages(op.saved);
  solve(op, kernels().loss, op.problem, checked_sequences(op.problem.targets), context);
}

void execute(const Reduce& op, const Context&) {
  const FloatMode mode(FloatMode::kForKernels);
  with_real(op.loss.dtype, [&]<class Real>(Real) {
    *op.loss.at<Real>(0) = reduce<Real>(op, 0, 1, std::identity{});
  });
}

void execute(const Align& op, const Context& context) {
  solve(op, kernels().alignment, op.problem, checked_sequences(op.problem.targets), context);
}

void execute(const HessianProduct& asked, const Context& context) {
  const HessianProduct op = planned_for_its_labels(asked);
  Arena arena(context.workspace);
  const WorkerMemory memory = memory_for(arena, op, context.threads.count);
  parallel_for(context.threads, memory.workers, op.sizes.batch, [&](Index b, int worker) {
    const Sequence sequence = with_real(op.dtype(), [&]<class Real>(Real) {
      const Saved<Real> saved(op.gradient.saved, b);
      Index frames = 0;
      for (Index t = 0; t < op.sizes.frames; ++t) frames += !saved.normalizer(t).is_unused();
      return Sequence{op.sizes.frames, frames, saved.labels(op.sizes.labels)};
    });
    kernels().hessian_product.run(op, {memory.normalizers, sequence, b, true, {}},
                                  memory.scratch_of(worker));
  });
}

void execute(const Gradient& op, const Context& context) {
  if (op.out.empty()) return;
  prefer_huge_pages(op.out);
  const Index rows = op.out.shape[0] * op.out.shape[1], classes = op.out.shape[2];
  const int workers = cpu::workers_for(double(rows) * row_time(classes), context.threads.count);
  // The tasks are few and long, so that two threads seldom fault in the same page.
  const Index step = ceil_div(rows, 4 * workers);
  const Kernels& kernel = kernels();
  parallel_for(context.threads, workers, ceil_div(rows, step), [&](Index task, int) {
    in_pieces(task * step, std::min(rows, (task + 1) * step), classes,
              [&](Index begin, Index end) { kernel.gradient(op, begin, end); });
  });
}

// Whether each sequence's thread should write its gradient too. It should not if the rows are short
// and lie between those of other sequences, since threads would then share lines of the cache.
bool goes_by_sequence(const LossAndGradient& op, int threads) {
  constexpr Index kFewestInterleaved = 256;  // classes
  const Tensor& out = op.gradient.out;
  const bool interleaved = std::abs(out.strides[0]) < std::abs(out.strides[1]);
  return !out.empty() && !(interleaved && out.shape[2] < kFewestInterleaved) &&
         !finds_rows_first(op.forward.problem.sizes, threads);
}

void execute(const LossAndGradient& op, const Context& context) {
  if (!goes_by_sequence(op, context.threads.count))
    return op.for_each_step([&](const auto& step) { execute(step, context); });

  const Problem& problem = op.forward.problem;
  const std::vector<Sequence> sequences = checked_sequences(problem.targets);
  if (op.reduce) {  // the weights need the divisors, which depend only on the label lengths
    const FloatMode mode(FloatMode::kForKernels);
    with_real(op.dtype(), [&]<class Real>(Real) {
      for (Index b = 0; b < problem.sizes.batch; ++b)
        *op.forward.label_lengths.at<Real>(b) = Real(sequences[b].labels);
      set_divisors<Real>(*op.reduce, 0, 1, std::identity{}, [](Index, double) {});
    });
  }
  prefer_huge_pages(op.forward.saved);
  prefer_huge_pages(op.gradient.out);
  solve(op, kernels().loss_and_gradient, problem, sequences, context);
  if (op.reduce) execute(*op.reduce, context);
}

void execute(const HeadColumns& op, const Context&) {
  const Targets& targets = op.targets;
  std::vector<int> rising;
  const auto rank_of = [&](int v) {
    return int(std::ranges::lower_bound(rising, v) - rising.begin());
  };
  Index b = 0;
  for (const Sequence& sequence : checked_sequences(targets)) {
    rising.assign(sequence.feasible() ? sequence.labels + 1 : 0, int(targets.blank));
    for (Index u = 1; u < Index(rising.size()); ++u)
      rising[u] = int(targets.label(b, sequence.start, u - 1));
    std::ranges::sort(rising);
    rising.erase(std::unique(rising.begin(), rising.end()), rising.end());
    with_real(op.counted.dtype, [&]<class Real>(Real) {
      write_columns<Real>(op, b++, sequence, rising.data(), int(rising.size()), rank_of, 0, 1);
    });
  }
}

void execute(const HeadRows& op, const Context& context) {
  const double time = 2 * double(op.corrections.count()) * row_time(op.logits.shape[2]);
  for_frames(context.threads, cpu::workers_for(time, context.threads.count), op.logits,
             [&](Index b, Index begin, Index end) { kernels().head_rows(op, b, begin, end); });
}

void execute(const Priors& op, const Context& context) {
  const Index batch = op.out.shape[0], classes = op.out.shape[1], frames = op.saved.shape[1] - 1;
  const double time = double(batch) * double(frames * op.saved.shape[2] + classes);
  const int workers = cpu::workers_for(time, context.threads.count);
  with_real(op.out.dtype, [&]<class Real>(Real) {
    parallel_for(context.threads, workers, batch, [&](Index b, int) {
      const Saved<Real> saved(op.saved, b);
      for (Index v = 0; v < classes; ++v)
        *op.out.at<Real>(b, v) = saved.is_poisoned() ? kNaN<Real> : 0;
      for (Index column = 0; column < saved.columns(); ++column) {
        *op.out.at<Real>(b, saved.class_of(column, classes)) = saved.prior(column, frames);
        poll_interrupt(frames);
      }
      poll_interrupt(classes);
    });
  });
}

void execute(const Feasibility& op, const Context&) {
  Index b = 0;
  for (const Sequence& sequence : checked_sequences(op.targets)) {
    *op.label_lengths.at<std::int32_t>(b) = sequence.reported_length(op.targets);
    *op.feasible.at<bool>(b++) = sequence.feasible();
  }
}

// Turns the best classes of sequence b's frames into the labels that they spell, by merging repeats
// and dropping blanks. `op.path` may be `op.labels` itself.
void collapse(const Greedy& op, Index b, const Sequence& sequence) {
  const auto label = [&](Index t) -> std::int32_t& { return *op.labels.at<std::int32_t>(b, t); };
  std::int32_t length = sequence.invalid ? -1 : 0, before = kNoClass;
  for (Index t = 0; t < sequence.end && length >= 0; ++t) {
    if (op.targets.skips(b, t)) continue;
    const std::int32_t here = *op.path.at<std::int32_t>(b, t);
    if (here == kNoClass) length = -1;
    if (bounds_label(here, before, op.targets.blank)) {
      if (op.starts.given()) *op.starts.at<std::int32_t>(b, length) = std::int32_t(t);
      label(length++) = here;
    }
    before = here;
  }
  for (Index t = std::max(length, 0); t < op.targets.frames; ++t) label(t) = kNoClass;
  *op.lengths.at<std::int32_t>(b) = length;
}

void execute(const Greedy& op, const Context& context) {
  const Targets& targets = op.targets;
  const std::vector<Sequence> sequences = checked_sequences(targets);
  const double time = double(targets.batch * targets.frames) * row_time(targets.classes);
  for_frames(context.threads, cpu::workers_for(time, context.threads.count), op.logits,
             [&](Index b, Index begin, Index end) {
               kernels().best_classes(op, b, begin, std::min(end, sequences[b].end));
             });
  for (Index b = 0; b < targets.batch; ++b) collapse(op, b, sequences[b]);
}

void execute(const BestPath& op, const Context& context) {
  const Targets& targets = op.greedy.targets;
  const std::vector<Sequence> sequences = checked_sequences(targets);
  const Problem problem{op.greedy.logits,
                        targets,
                        {.normalize = op.normalize},
                        {targets.batch, targets.frames, targets.classes, 0}};
  const int workers = workers_for(problem.sizes, context.threads.count);
  // A piece is small enough that the second pass over it finds it in the cache.
  for_frames(context.threads, workers, problem.logits, [&](Index b, Index begin, Index end) {
    kernels().normalize(problem, op.normalizers, sequences[b], b, begin, end);
    kernels().best_classes(op.greedy, b, begin, std::min(end, sequences[b].end));
  });
  parallel_for(context.threads, workers, targets.batch, [&](Index b, int) {
    collapse(op.greedy, b, sequences[b]);
    with_real(problem.logits.dtype, [&]<class Real>(Real) {
      const BestPathSummary<Real> summary(op, b);
      summary.describe_labels(0, 1);
      summary.set_score(summary.partial_score(0, 1));
    });
  });
}

}  // namespace

Index workspace_bytes(const Request& request, int threads) {
  return std::visit(
      [threads](const auto& op) -> Index {
        if constexpr (Arena arena; kUsesLattice<std::decay_t<decltype(op)>>) {
          memory_for(arena, op, threads);
          return arena.bytes();
        }
        return 0;
      },
      request);
}

void run(const Request& request, const Context& context) {
  std::visit([&](const auto& op) { execute(op, context); }, request);
}

}  // namespace ctcx::cpu
