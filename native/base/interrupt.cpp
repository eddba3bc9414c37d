// Counts each thread's steps, and now and then asks the host whether the call should stop.
#include "base/interrupt.h"

#include <condition_variable>
#include <mutex>
#include <utility>

namespace ctcx {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr Index kStepsBetweenLooks = 1 << 18;  // so that reading the clock costs nothing
constexpr auto kTimeBetweenQuestions = 200ms;  // Python may take 5 ms to hand over its lock

struct Watch {
  Interruption* interruption = nullptr;
  Index steps = 0;
};

thread_local Watch watch;

// Counts the threads that are at work.
class BusyThreads {
 public:
  void enter() { ++busy_; }

  void leave() {
    const std::lock_guard lock(mutex_);
    if (--busy_ == 0) done_.notify_one();
  }

  // Waits for all of them to leave, for at most about `time`. It spins at first, as OpenMP would,
  // since waking from sleep would take a good part of a short call.
  bool are_done_within(Clock::duration time) {
    for (const auto end = Clock::now() + 1ms; busy_ > 0 && Clock::now() < end;)
      std::this_thread::yield();
    if (busy_ == 0) return true;
    std::unique_lock lock(mutex_);
    return done_.wait_for(lock, time, [this] { return busy_ == 0; });
  }

 private:
  std::atomic<int> busy_ = 0;
  std::mutex mutex_;
  std::condition_variable done_;
};

}  // namespace

void poll_interrupt(Index steps) {
  Watch& mine = watch;
  if ((mine.steps += steps) < kStepsBetweenLooks) return;
  mine.steps = 0;
  if (mine.interruption && mine.interruption->is_requested()) throw Interrupted{};
}

Interruption::Interruption(std::function<bool()> host_says_stop)
    : host_says_stop_(std::move(host_says_stop)), outer_(std::exchange(watch.interruption, this)) {}

Interruption::~Interruption() { watch.interruption = outer_; }

bool Interruption::is_requested() {
  if (requested_ || !is_on_its_thread()) return requested_;
  const Clock::time_point now = Clock::now();
  if (!last_asked_) last_asked_ = now;
  if (now - *last_asked_ < kTimeBetweenQuestions) return false;
  last_asked_ = now;
  return requested_ = host_says_stop_();
}

void run_interruptibly(const Threads& threads, int workers, const std::function<void()>& work) {
  Interruption* const interruption = watch.interruption;
  if (!interruption) return threads.run(workers, work);
  BusyThreads busy;
  threads.run(workers, [&] {
    Interruption* const outer = std::exchange(watch.interruption, interruption);
    busy.enter();
    try {
      work();
    } catch (const Interrupted&) {  // thrown again below, once all the threads have stopped
    }
    busy.leave();
    watch.interruption = outer;
    // Only the calling thread may ask the host. Another may have the longest task, so the caller
    // goes on asking while it waits.
    if (!interruption->is_on_its_thread()) return;
    while (!busy.are_done_within(kTimeBetweenQuestions / 4)) interruption->is_requested();
  });
  if (interruption->is_requested()) throw Interrupted{};
}

}  // namespace ctcx
