//===- Block.cpp - Schedules the warps of one block -----------------------===//

#include "Block.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::tile::sim;
using llvm::Error;
using llvm::formatv;
using Kind = SimulationError::Kind;
using Status = Warp::Status;

ResidentBlock::ResidentBlock(Launch &launch, ClusterState &cluster)
    : launch(launch), state(launch, cluster) {
  cluster.blocks.push_back(&state);
  for (unsigned thread = 0; thread < launch.program.threads; thread += kLanes)
    warps.emplace_back(launch, state, thread);
}

void ResidentBlock::start(uint32_t number) {
  state.number = number;
  state.epoch = 1;
  state.known = kNothing;
  state.hasEnded = false;
  state.incoming.clear();
  state.mbarriers.clear();
  llvm::fill(state.shared.cells, SharedMemory::Cell());
  if (launch.program.usesAsyncProxy)
    state.shared.proxy.reset(launch.program.sharedBytes);
  for (AccessLog &log : state.shared.logs)
    log.clear();
  for (Warp &warp : warps)
    warp.restart();
}

bool ResidentBlock::all(Status status) const {
  return llvm::all_of(
      warps, [&](const Warp &warp) { return warp.getStatus() == status; });
}

size_t ResidentBlock::countMeeting(const Warp &waiting) const {
  uint32_t threads = launch.program.instructions[waiting.getPosition()].count;
  return threads > 0 ? std::min<size_t>(threads / kLanes, warps.size())
                     : warps.size();
}

bool ResidentBlock::isPartialBarrierFull() const {
  auto waits = [](const Warp &warp) {
    return warp.getStatus() == Status::AtBarrier;
  };
  if (!waits(warps.front()))
    return false;
  size_t count = countMeeting(warps.front());
  return count < warps.size() &&
         llvm::all_of(ArrayRef(warps).take_front(count), waits);
}

bool ResidentBlock::canRun() const {
  if (isPartialBarrierFull() || llvm::any_of(warps, std::mem_fn(&Warp::canRun)))
    return true;
  bool waits = llvm::any_of(warps, [](const Warp &warp) {
    return warp.getStatus() == Status::Spinning ||
           warp.getStatus() == Status::Waiting;
  });
  return !waits && !isDone() &&
         !llvm::all_of(warps, std::mem_fn(&Warp::isInEndlessLoop));
}

Error ResidentBlock::step(Random &random) {
  SmallVector<Warp *, 32> ready;
  for (Warp &warp : warps)
    if (warp.canRun())
      ready.push_back(&warp);
  if (ready.empty() || isPartialBarrierFull())
    return releaseBarrier();

  Warp &warp = *ready[random() % ready.size()];
  if (Error fault = warp.resume())
    return preferRace(std::move(fault), warp);
  return launch.program.synchronizes && isDone() ? end() : Error::success();
}

Knowledge ResidentBlock::getKnowledge() const {
  Knowledge known = state.known;
  for (const Warp &warp : warps)
    known = warp.getKnowledge(known);
  return known;
}

Error ResidentBlock::end() {
  state.hasEnded = true;
  if (state.incoming.empty())
    return Error::success();
  Knowledge known = getKnowledge();
  for (Access store : state.incoming)
    if (!state.blockSearch.covers(known, store))
      return launch.report(
          Kind::Protocol, store.instruction,
          formatv("{0} writes to {1}, which may have ended: it does not wait "
                  "for this store",
                  launch.describeThread(store.block, store.thread),
                  launch.describeBlock(state.number)));
  return Error::success();
}

Error ResidentBlock::releaseBarrier() {
  const Warp &waiting = *llvm::find_if(warps, [](const Warp &warp) {
    return warp.getStatus() == Status::AtBarrier;
  });
  auto meeting = MutableArrayRef(warps).take_front(countMeeting(waiting));
  Clock known;
  for (Warp &warp : meeting) {
    if (launch.program.usesAsyncProxy)
      known.join(warp.publish());
    bool ended = warp.getStatus() == Status::Done;
    if (!ended && warp.getPosition() == waiting.getPosition())
      continue;
    return launch
        .report(Kind::Divergence, waiting.getPosition(),
                formatv("in {0}, this '{1}' is reached by {2} but not "
                        "by {3}",
                        launch.describeBlock(state.number),
                        launch.program.sources[waiting.getPosition()].op,
                        waiting.describeLanes(), warp.describeLanes()))
        .note(warp.getPosition(),
              warp.describeLanes() + (ended ? " have left this kernel"
                                            : " wait at this barrier instead"));
  }
  if (launch.program.synchronizes) {
    state.known = launch.causality.state(
        getKnowledge(), {state.number, 0, launch.program.threads});
    state.epoch = launch.causality.now();
  } else {
    ++state.epoch;
  }
  for (Warp &warp : meeting)
    warp.passBarrier(known);
  return Error::success();
}

static bool hasKind(Error &error, Kind kind) {
  bool found = false;
  error = llvm::handleErrors(std::move(error),
                             [&](std::unique_ptr<SimulationError> fault) {
                               found = fault->getKind() == kind;
                               return Error(std::move(fault));
                             });
  return found;
}

/// A warp that runs ahead of a missing barrier may trip over what it reads
/// before the write that it races with has run. The race is the cause, so the
/// other warps get a turn to show it.
Error ResidentBlock::preferRace(Error fault, const Warp &faulty) {
  if (hasKind(fault, Kind::Race) || hasKind(fault, Kind::Interrupted))
    return fault;
  for (Warp &warp : warps) {
    if (&warp == &faulty || !warp.canRun())
      continue;
    Error other = warp.resume();
    if (hasKind(other, Kind::Race) || hasKind(other, Kind::Interrupted)) {
      llvm::consumeError(std::move(fault));
      return other;
    }
    llvm::consumeError(std::move(other));
  }
  return fault;
}

bool ResidentBlock::isInEndlessLoop() const {
  return llvm::any_of(warps, std::mem_fn(&Warp::isInEndlessLoop));
}

Error ResidentBlock::reportDeadlock() const {
  if (!isInEndlessLoop())
    return llvm::find_if(warps,
                         [](const Warp &warp) {
                           return warp.getStatus() == Status::Waiting;
                         })
        ->reportEndlessWait();
  const Warp &stuck =
      *llvm::find_if(warps, std::mem_fn(&Warp::isInEndlessLoop));
  return launch.report(
      Kind::Deadlock, stuck.getEndlessLoop(),
      formatv("deadlock: {0} of {1} can never leave this loop: it repeats "
              "itself, and no thread is left to change the memory it reads",
              stuck.describeLanes(stuck.getActiveLanes()),
              launch.describeBlock(state.number)));
}
