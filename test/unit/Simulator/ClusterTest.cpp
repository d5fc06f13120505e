//===- ClusterTest.cpp - Clusters' barriers, stores and mbarriers ---------===//

#include "Harness.h"

using namespace mlir::tile::sim;
using namespace mlir::tile::sim::test;

namespace {

/// Each block passes its threads' numbers to the other block of its pair.
TestKernel getExchange(const std::string &steps) {
  return {.body = R"(
    %s = tile.alloc "s" offset 0 : !shared
    %m = tile.alloc "m" offset 256 : memref<1xi64, #shared>
    %rank = gpu.cluster_block_id x
    %peer = arith.xori %rank, %c1 : index
    %first = arith.cmpi eq, %t, %c0 : index
    %start = arith.muli %b, %c64 : index
    %at = arith.addi %start, %t : index
    %mine = arith.index_cast %at : index to i32)" +
                  steps + R"(
    %v = memref.load %s[%t] : !shared
    memref.store %v, %y[%at] : !out)",
          .clusterSize = 2};
}

class Cluster : public testing::Test {
protected:
  static constexpr int kBlocks = 12;

  Outcome run(const TestKernel &kernel) {
    return kernel.runInAnyOrder({buffer(y)}, {kBlocks, 1, 1});
  }

  std::vector<int32_t> y = std::vector<int32_t>(size_t{kBlocks} * 64);

  TestKernel stores = getExchange(R"(
    tile.cluster_arrive relaxed tile.cluster_wait // started
    tile.cluster_store %mine, %s[%t], %peer : !shared, i32
    tile.cluster_arrive tile.cluster_wait // stored)");

  TestKernel sends = getExchange(R"(
    scf.if %first { tile.mbarrier_init %m[%c0] expect 256 : memref<1xi64, #shared> }
    tile.cluster_arrive relaxed tile.cluster_wait
    tile.cluster_send %mine, %s[%t], %peer signal %m[%c0] : !shared, i32, memref<1xi64, #shared>
    tile.mbarrier_wait %m[%c0] : memref<1xi64, #shared>
    // sent)");
};

TEST_F(Cluster, BlocksExchangeByStoresOrBySends) {
  for (const TestKernel &kernel : {stores, sends}) {
    llvm::fill(y, -1);
    ASSERT_THAT(run(kernel), succeeds());
    for (int at = 0; at < kBlocks * 64; ++at)
      EXPECT_EQ(y[at], at ^ 64);
  }
}

TEST_F(Cluster, APeerMustHaveStarted) {
  EXPECT_THAT(run(stores.with("tile.cluster_arrive relaxed", "//")),
              failsWith(Kind::Protocol, "may not have started"));
}

TEST_F(Cluster, APeerMustNotEndBeforeItAcquires) {
  for (const TestKernel &kernel :
       {stores.with("tile.cluster_wait // stored", ""),
        stores.with("arrive tile", "arrive relaxed tile"),
        sends.with("tile.mbarrier_wait", "//")})
    EXPECT_THAT(run(kernel.with("memref.load %s[%t] : !shared",
                                "arith.constant 0 : i32")),
                failsWith(Kind::Protocol, "may have ended"));
}

TEST_F(Cluster, ARelaxedArrivalOrdersNothing) {
  EXPECT_THAT(run(stores.with("arrive tile", "arrive relaxed tile")),
              failsWith(Kind::Race, "reads 's'"));
  TestKernel reused =
      stores.with("tile.cluster_arrive",
                  "memref.store %i0, %s[%t] : !shared tile.cluster_arrive");
  EXPECT_THAT(run(reused), failsWith(Kind::Race, "writes 's'"));
  EXPECT_THAT(run(reused.with("relaxed", "")), succeeds());
}

TEST_F(Cluster, ItsBarrierOrdersGlobalMemoryWithinTheCluster) {
  TestKernel kernel = getExchange(R"(
    memref.store %mine, %y[%at] : !out
    tile.cluster_arrive tile.cluster_wait
    %other = arith.xori %at, %c64 : index
    %theirs = memref.load %y[%other] : !out
    memref.store %theirs, %s[%t] : !shared
    tile.cluster_arrive tile.cluster_wait)");
  EXPECT_THAT(run(kernel), succeeds());
  kernel.clusterSize = 1;
  EXPECT_THAT(run(kernel), failsWith(Kind::Race, "'y'"));
}

TEST_F(Cluster, ThreadsArriveAndWaitByTurns) {
  EXPECT_THAT(run(stores.with("tile.cluster_wait", "tile.cluster_arrive")),
              failsWith(Kind::Protocol, "arrive again"));
  EXPECT_THAT(run(stores.with("tile.cluster_arrive relaxed", "")),
              failsWith(Kind::Protocol, "wait without"));
}

TEST_F(Cluster, EveryThreadArrives) {
  TestKernel some{.body = R"(
    %low = arith.cmpi ult, %t, %c32 : index
    scf.if %low { tile.cluster_arrive tile.cluster_wait })",
                  .clusterSize = 2};
  EXPECT_THAT(run(some), failsWith(Kind::Deadlock, "never arrive"));
  EXPECT_THAT(run(some.with("%c32", "%c16")), failsWith(Kind::Divergence));
}

TEST_F(Cluster, ARankLiesInTheCluster) {
  EXPECT_THAT(run(stores.with("xori %rank, %c1", "addi %rank, %c2")),
              failsWith(Kind::OutOfBounds, "the cluster's size is 2"));
  EXPECT_THAT(stores.run({buffer(y)}, {3, 1, 1}),
              isRefused("divides the grid's 3"));
  TestKernel alone = sends.with("xori %rank, %c1", "addi %rank, %c0");
  alone.clusterSize = 1;
  EXPECT_THAT(run(alone), failsWith(Kind::Protocol, "two or more"));
}

TEST_F(Cluster, OnlyItsMBarrierOrdersASend) {
  TestKernel toItself = sends.with("xori %rank, %c1", "addi %rank, %c0");
  EXPECT_THAT(run(toItself), succeeds());
  EXPECT_THAT(run(toItself.with("tile.mbarrier_wait", "gpu.barrier //")),
              failsWith(Kind::Race, "no wait on its mbarrier"));
}

TEST_F(Cluster, ASendReleasesNothingElse) {
  EXPECT_THAT(
      run(sends
              .with("tile.cluster_send",
                    "memref.store %mine, %y[%at] : !out tile.cluster_send")
              .with("// sent", "%other = arith.xori %at, %c64 : index %w = "
                               "memref.load %y[%other] : !out")),
      failsWith(Kind::Race, "'y'"));
}

TEST_F(Cluster, AnMBarrierGetsTheBytesThatItExpects) {
  EXPECT_THAT(run(sends.with("expect 256", "expect 260")),
              failsWith(Kind::Deadlock, "fewer bytes or arrivals"));
  EXPECT_THAT(run(sends.with("expect 256", "expect 252")),
              failsWith(Kind::Protocol, "more bytes than it expects"));
}

TEST_F(Cluster, AnMBarrierIsPublishedBeforeItIsUsed) {
  EXPECT_THAT(run(sends.with("tile.cluster_arrive relaxed", "")
                      .with("scf.if %first",
                            "tile.cluster_arrive relaxed scf.if %first")),
              failsWith(Kind::Protocol, "no 'tile.mbarrier_init' is ordered"));
}

TEST_F(Cluster, AnMBarrierIsNotMemory) {
  EXPECT_THAT(
      run(sends.with("// sent",
                     "%w = memref.load %m[%c0] : memref<1xi64, #shared>")),
      failsWith(Kind::Protocol, "reads 'm'[0], which is an mbarrier"));
  EXPECT_THAT(run(sends.with("eq, %t, %c0", "ult, %t, %c2")),
              failsWith(Kind::Race, "'m'[0]"));
}

} // namespace
