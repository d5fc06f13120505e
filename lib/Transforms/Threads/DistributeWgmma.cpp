//===- DistributeWgmma.cpp - A gemm, for one warpgroup --------------------===//
//
// One instruction covers all of a warpgroup's columns, 64 of its rows and 16
// steps along K. The step starts them all and then waits: while one warpgroup
// waits, or works on its results, the tensor cores serve another.
//
//===----------------------------------------------------------------------===//

#include "Threads/DistributeWgmma.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "tile/Dialect/Annotations.h"
#include "tile/Layout/Mma.h"

using namespace mlir;
using namespace mlir::tile;

/// What a thread holds of one instruction's left operand.
static constexpr int64_t kLeftElements = 8;

/// The first thread of the running thread's warpgroup. It comes through a
/// reduction, which tells ptxas that descriptors can stay in uniform registers.
static Value findFirstThread(Operation *op) {
  CodeBuilder b(op);
  LaunchOp launch = b.getLaunch();
  int64_t groups = launch.getWarpCount() / kWarpgroupWarps;
  if (groups == 1)
    return b.index(0);
  b.setInsertionPoint(launch.getBody()->findAncestorOpInBlock(*op));
  auto step = StepOp::create(b, b.getIndexType(), /*varies=*/true);
  b.createBlock(&step.getRegion());
  Value own = b.divide(b.getThread(), b.index(kWarpgroupThreads));
  Value common = gpu::SubgroupReduceOp::create(b, b.resize(own, b.getI32Type()),
                                               gpu::AllReduceOperation::MINUI,
                                               /*uniform=*/false);
  YieldOp::create(b, b.name(b.resize(common, b.getIndexType()), "warpgroup"));
  b.setInsertionPointAfter(step);
  return b.mul(b.min(step.getResult(0), b.index(groups - 1)),
               kWarpgroupThreads);
}

namespace {

class WgmmaDistributor {
public:
  WgmmaDistributor(GemmOp op, const Addressing &addressing)
      : op(op), addressing(addressing), firstThread(findFirstThread(op)), b(op),
        layout(getLayout(op.getC()).getValue()),
        tilesDown(layout.getLocalExtent(0) / 2), steps(op.getK() / kMmaK) {}

  void emit() {
    b.step([&] {
      Value sums = StorageOp::create(b, op.getC());
      SmallVector<Value, 2> pinned;
      if (!op.getClear())
        pinned.push_back(sums);
      if (!isInMemory(op.getA()))
        pinned.push_back(left = gatherLeft());
      WgmmaFenceOp::create(b, pinned);
      int64_t peeled = op.getClear();
      if (peeled > 0)
        multiply(b.index(0), sums, /*clears=*/true);
      b.unroll(steps - peeled, "k", [&](Value step) {
        multiply(b.add(step, peeled), sums, /*clears=*/false);
      });
      WgmmaWaitOp::create(b, sums);
    });
  }

private:
  /// The fragment's registers, instruction by instruction.
  Value gatherLeft() {
    Layout held = getLayout(op.getA()).getValue();
    int64_t down = held.getLocalStride(op.getTransposeA() ? 1 : 0);
    int64_t along = held.getLocalStride(op.getTransposeA() ? 0 : 1);
    Fields toRegister;
    for (const Field &field :
         {Field{1, 2, along}, Field{2, 2, down}, Field{4, 2, 2 * along},
          Field{kLeftElements, tilesDown, 2 * down},
          Field{kLeftElements * tilesDown, steps, 4 * along}})
      toRegister.add(field);
    int64_t count = kLeftElements * tilesDown * steps;
    Type type = getElementType(op.getA());
    Value tiles =
        b.allocatePrivate(count, type, getBufferName(op.getA()) + "_tiles");
    Value registers = StorageOp::create(b, op.getA());
    b.unroll(count, "r", [&](Value gathered) {
      b.store(b.load(registers, b.evaluate(toRegister, gathered, count), type),
              tiles, gathered);
    });
    return tiles;
  }

  /// Of the warpgroup's part of the accumulator.
  Value getOrigin(int dim) {
    return b.evaluate(layout.getWarpFields(dim), firstThread,
                      layout.getThreadCount());
  }

  struct Descriptor {
    Value storage, offset;
    IntegerAttr swizzle, panel;
  };

  Descriptor describe(Value buffer, int dimOfK, Value outer, Value step) {
    std::array indices = {outer, outer};
    indices[dimOfK] = b.mul(step, kMmaK);
    Address at = addressing.locate(b, buffer, indices, {});
    Value whole = buffer;
    while (!isa<AllocOp, SlotOp>(whole.getDefiningOp()))
      whole = whole.getDefiningOp()->getOperand(0);
    IntegerAttr swizzle =
        getRoot(buffer).getDefiningOp<AllocOp>().getSwizzleAttr();
    int64_t panel = ShapedType::getNumElements(getShape(whole).drop_back()) *
                    swizzle.getInt() / getStorageBytes(buffer.getType());
    return {at.storage, at.offset, swizzle,
            dimOfK == 0 ? b.getI64IntegerAttr(panel) : nullptr};
  }

  void multiply(Value step, Value sums, bool clears) {
    Descriptor right =
        describe(op.getB(), op.getTransposeB() ? 1 : 0, getOrigin(1), step);
    int64_t held = 2 * layout.getLocalExtent(1);
    b.unroll(tilesDown, "m", [&](Value tile) {
      Descriptor own = {};
      if (left)
        own.storage = b.loadVector(
            left, b.mul(b.add(b.mul(step, tilesDown), tile), kLeftElements),
            kLeftElements);
      else
        own = describe(op.getA(), op.getTransposeA() ? 0 : 1,
                       b.add(getOrigin(0), b.mul(tile, kWgmmaRows)), step);
      WgmmaOp::create(b, sums, b.mul(tile, held), right.storage, right.offset,
                      own.storage, own.offset, b.getI64IntegerAttr(2 * held),
                      clears ? b.getUnitAttr() : nullptr, own.swizzle,
                      own.panel, right.swizzle, right.panel);
    });
  }

  GemmOp op;
  const Addressing &addressing;
  Value firstThread;
  CodeBuilder b;
  /// The accumulator's.
  Layout layout;
  int64_t tilesDown, steps;
  /// Null if the left operand lies in shared memory.
  Value left;
};

} // namespace

void tile::distributeWgmma(GemmOp op, const Addressing &addressing) {
  WgmmaDistributor(op, addressing).emit();
}
