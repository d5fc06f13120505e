//===- Peers.cpp - Exchanges states between the blocks of a cluster -------===//
//
// Each block writes its states to the scratch of every block that it merges
// with, so that all of them combine the same states in the same order.
//
// An exchange that runs once sends, and each block waits for its own bytes
// alone. An mbarrier serves only once, so one that runs again stores instead,
// and waits at the cluster's barrier.
//
//===----------------------------------------------------------------------===//

#include "Reductions/Partials.h"

using namespace mlir;
using namespace mlir::tile;

void Partials::allocateMBarriers() {
  for (const ReductionStage &stage : getPlan().stages) {
    if (stage.level != Level::Block)
      continue;
    CodeBuilder b(getReduction().op);
    b.setInsertionPointToStart(b.getLaunch().getBody());
    Value mbarrier = b.allocateShared(1, b.getI64Type(),
                                      getReduction().getName() + "_arrivals");
    mbarriers[stage.scratch.offset] = mbarrier;
    int64_t bytes =
        stage.slots * stage.scratch.slotStride * info->getSharedStateBytes();
    b.step([&] {
      b.when(b.isZero(b.getThread()), [&] {
        MBarrierInitOp::create(b, mbarrier, b.index(0),
                               b.getI64IntegerAttr(bytes));
      });
    });
  }
}

/// The rank of the block at `place` among those that ours merges with.
static Value getPeer(CodeBuilder &b, const ReductionStage &stage, Value place) {
  int64_t threads = b.getLaunch().getWarpCount() * kWarpSize;
  Fields toRank;
  for (const Field &field : stage.place)
    toRank.add({field.weight, field.radix, field.unit / threads});
  Value offset = b.evaluate(toRank, place, stage.radix);
  if (static_cast<uint64_t>(stage.radix) == b.getLaunch().getCluster())
    return offset;
  Value own = b.evaluate(toRank, b.evaluateOnThread(stage.place), stage.radix);
  return b.add(b.sub(b.getRank(), own), offset);
}

void Partials::sendToPeers(CodeBuilder &b, const ReductionStage &stage) const {
  Value mbarrier = mbarriers.lookup(stage.scratch.offset);
  auto sendTo = [&](Value peer) {
    b.unroll(stage.slots, "slot", [&](Value slot) {
      Value to = getSharedSlot(b, stage, slot, b.evaluateOnThread(stage.place));
      for (auto [buffer, word] :
           llvm::zip_equal(info->getPartials(Scope::Shared),
                           shared.encode(b, own.load(b, slot)))) {
        if (mbarrier)
          ClusterSendOp::create(b, word, buffer, to, peer, mbarrier,
                                b.index(0));
        else
          ClusterStoreOp::create(b, word, buffer, to, peer);
      }
    });
  };
  // The threads that hold copies of a state share the peers between them.
  int64_t copies = stage.scratch.copy.getCount();
  b.step([&] {
    b.unroll(llvm::divideCeilSigned(stage.radix, copies), "turn",
             [&](Value turn) {
               Value place = b.add(b.evaluateOnThread(stage.scratch.copy),
                                   b.mul(turn, copies));
               b.when(stage.radix % copies == 0
                          ? nullptr
                          : b.compare(arith::CmpIPredicate::ult, place,
                                      b.index(stage.radix)),
                      [&] { sendTo(getPeer(b, stage, place)); });
             });
  });
}

void Partials::awaitPeers(CodeBuilder &b, const ReductionStage &stage) const {
  if (stage.level != Level::Block)
    return;
  if (Value mbarrier = mbarriers.lookup(stage.scratch.offset))
    return b.step([&] {
      MBarrierWaitOp::create(b, mbarrier, b.index(0), /*phase=*/nullptr);
    });
  // Exchanges that run side by side share one barrier.
  if (isa<ClusterWaitOp>(*std::prev(b.getInsertionPoint())))
    return;
  ClusterArriveOp::create(b, /*relaxed=*/false);
  ClusterWaitOp::create(b);
}
