//===- DistributeGemm.cpp - A gemm, for one thread ------------------------===//
//
// A warp's part of the accumulator is a grid of 16x8 tiles. For each 16 steps
// along K it loads a column of tiles of the left operand and a row of tiles of
// the right one, and multiplies every pair.
//
// An instruction takes each operand as one vector, so the registers of a
// fragment are first gathered tile by tile. That only renames them.
//
// Other types than 16-bit floats are loaded an element at a time, into the same
// places. Their instructions put other steps along K there, which does not
// matter since both operands agree.
//
// In a pipeline, the products lag one step behind the loads, from one iteration
// into the next. The tensor cores then have work while the first loads after a
// barrier are under way.
//
//===----------------------------------------------------------------------===//

#include "Threads/DistributeGemm.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "tile/Dialect/Annotations.h"
#include "tile/Layout/Mma.h"

using namespace mlir;
using namespace mlir::tile;

/// What a thread holds of one instruction's operands.
static constexpr int64_t kLeftElements = 8;
static constexpr int64_t kRightElements = 4;
static constexpr int64_t kSumElements = 4;

/// `ldmatrix` reads squares of this extent. Lane `8i + r` addresses row `r` of
/// square `i`.
static constexpr int64_t kSquare = 8;
static constexpr Field kRowOfSquare = {1, kSquare, 1};
static constexpr Field kOddSquares = {kSquare, 2, kSquare};
static constexpr Field kLastTwoSquares = {2 * kSquare, 2, kSquare};

/// A deeper product in shared memory stays a loop.
static constexpr int64_t kMostUnrolledSteps = 16;

/// What a thread needs besides a gemm's operands.
static constexpr int64_t kSpareRegisters = 32;

/// The vector that is `number`th of its width in a private buffer.
static Value loadVector(CodeBuilder &b, Value registers, Value number,
                        int64_t width) {
  return b.loadVector(registers, b.mul(number, width), width);
}

static void storeVector(CodeBuilder &b, Value vector, Value registers,
                        Value number) {
  int64_t width = cast<VectorType>(vector.getType()).getNumElements();
  b.storeVector(vector, registers, b.mul(number, width));
}

static Fields makeFields(ArrayRef<Field> terms) {
  Fields fields;
  for (const Field &term : terms)
    fields.add(term);
  return fields;
}

namespace {

/// A operand in shared memory, and how `ldmatrix` goes through it.
struct SharedOperand {
  Value buffer;
  /// Its dimension along K. The other follows `sumDim` of the accumulator.
  int dimOfK;
  int sumDim;
  /// From a lane's number to the origin of its square, along K and across.
  SmallVector<Field> along, across;
  /// What one load covers across, and what it gives a thread.
  int64_t extent;
  int64_t elements;
};

/// Private buffers that hold one step's operands, tile by tile.
struct Operands {
  Value left, right;
};

class GemmDistributor {
public:
  GemmDistributor(GemmOp op, const Addressing &addressing)
      : op(op), addressing(addressing), b(op),
        layout(getLayout(op.getC()).getValue()),
        tilesDown(layout.getLocalExtent(0) / 2),
        tilesAcross(layout.getLocalExtent(1) / 2) {}

  void emit() {
    if (canLag())
      return emitLagging();
    Operands operands = allocateOperands("_tiles");
    updateSums([&](Value sums) {
      forEachStep([&](Value step) {
        loadOperands(step, operands);
        multiply(operands, sums);
      });
    });
  }

private:
  bool hasHalves() { return getElementType(op.getA()).isFloat(16); }

  /// Whether nothing else in a pipeline sees the accumulator, and there are
  /// registers for a second set of operands.
  bool canLag() {
    auto loop = dyn_cast<scf::ForOp>(op->getParentOp());
    auto stages =
        loop ? loop->getAttrOfType<IntegerAttr>(kStagesAttr) : nullptr;
    if (!stages || stages.getInt() < 2 || op.getClear() ||
        getScope(op.getA()) != Scope::Shared || !hasHalves() ||
        !loop.isDefinedOutsideOfLoop(op.getC()))
      return false;
    int64_t threads = b.getLaunch().getWarpCount() * kWarpSize;
    if (layout.getCount(Level::Register) + tilesDown * kLeftElements +
            tilesAcross * kRightElements + kSpareRegisters >
        std::min<int64_t>(256, 65536 / threads))
      return false;
    auto findUse = [&](Operation *other) {
      for (Value operand : other->getOperands())
        if (other != op && getScope(operand) == Scope::Fragment &&
            getRoot(operand) == op.getC())
          return WalkResult::interrupt();
      return WalkResult::advance();
    };
    return !loop.walk(findUse).wasInterrupted();
  }

  /// The first product is one of zeros, and the last follows the loop.
  void emitLagging() {
    Operation *loop = op->getParentOp();
    b.setInsertionPoint(loop);
    Operands next = allocateOperands("_next");
    b.step([&] {
      for (Value tiles : {next.left, next.right})
        b.unroll(getShape(tiles).front(), "r", [&](Value reg) {
          b.store(createScalar(b, getElementType(tiles), 0), tiles, reg);
        });
    });
    b.setInsertionPoint(op);
    Operands operands = allocateOperands("_tiles");
    updateSums([&](Value sums) {
      forEachStep([&](Value step) {
        move(next.left, operands.left, kLeftElements);
        move(next.right, operands.right, kRightElements);
        loadOperands(step, next);
        multiply(operands, sums);
      });
    });
    b.setInsertionPointAfter(loop);
    updateSums([&](Value sums) { multiply(next, sums); });
  }

  void move(Value from, Value to, int64_t width) {
    b.unroll(getShape(from).front() / width, "t", [&](Value number) {
      storeVector(b, loadVector(b, from, number, width), to, number);
    });
  }

  /// A step, in which `body` has the accumulator tile by tile.
  void updateSums(function_ref<void(Value)> body) {
    b.step([&] {
      Value sums =
          allocateTiles(op.getC(), layout.getCount(Level::Register), "_tiles");
      Value accumulator = StorageOp::create(b, op.getC());
      Type type = getElementType(sums);
      forEachSum([&](Value gathered, Value reg) {
        b.store(op.getClear() ? createScalar(b, type, 0)
                              : b.load(accumulator, reg, type),
                sums, gathered);
      });
      body(sums);
      forEachSum([&](Value gathered, Value reg) {
        b.store(b.load(sums, gathered, type), accumulator, reg);
      });
    });
  }

  Operands allocateOperands(StringRef suffix) {
    return {allocateTiles(op.getA(), tilesDown * kLeftElements, suffix),
            allocateTiles(op.getB(), tilesAcross * kRightElements, suffix)};
  }

  void loadOperands(Value step, const Operands &operands) {
    loadLeft(step, operands.left);
    loadRight(step, operands.right);
  }

  Value allocateTiles(Value operand, int64_t elements, StringRef suffix) {
    // Every 8-bit float is an f16, and every target multiplies those.
    Type type = getElementType(operand);
    return b.allocatePrivate(elements, type.isFloat(8) ? b.getF16Type() : type,
                             getBufferName(operand) + suffix);
  }

  /// Moves an element of an operand to its tiles.
  void place(Value operand, Value storage, Value offset, Value tiles,
             Value at) {
    Type type = getElementType(operand);
    Value element = b.load(storage, offset, type);
    if (type.isFloat(8))
      element = arith::TruncFOp::create(
          b, b.getF16Type(), arith::ExtFOp::create(b, b.getF32Type(), element));
    b.store(element, tiles, at);
  }

  /// From an element of a tile of the left operand: its step along K, as
  /// `first` and `second` count them, and its half of the rows, as `down` does.
  Fields describeLeft(int64_t first, int64_t second, int64_t down) {
    Type type = getElementType(op.getA());
    if (type.isF32())
      return makeFields({{1, 2, down}, {2, 2, first}, {4, 2, second}});
    if (type.isInteger())
      return makeFields({{1, 2, first}, {2, 2, second}, {4, 2, down}});
    return makeFields({{1, 2, first}, {2, 2, down}, {4, 2, second}});
  }

  /// `across` and `along` take an element of a tile to its place in that.
  void loadElements(Value buffer, int dimOfK, int sumDim, Value step,
                    Value tiles, function_ref<Value(Value)> across,
                    const Fields &along) {
    Fields ofThread = makeFields({{4, kSquare, 1}});
    for (const PlacedDigit &digit : layout.getPlacedDigits())
      if (digit.level == Level::Warp && digit.dim == sumDim)
        ofThread.add({digit.unit, digit.radix, digit.stride});
    Value first = b.evaluateOnThread(ofThread);
    Value k =
        b.add(b.evaluateOnThread(makeFields({{1, 4, 2}})), b.mul(step, kMmaK));
    int64_t width = sumDim == 0 ? kLeftElements : kRightElements;
    int64_t localExtent = layout.getLocalExtent(sumDim);
    int64_t extent = getShape(buffer)[1 - dimOfK];
    b.unroll(localExtent / 2, "t", [&](Value number) {
      Value origin = b.add(first, b.evaluate(layout.getLocalFields(sumDim),
                                             b.mul(number, 2), localExtent));
      b.unroll(width, "e", [&](Value element) {
        Value outer = b.add(origin, across(element));
        if (layout.getCoverage(sumDim) > extent)
          outer = b.min(outer, b.index(extent - 1));
        std::array indices = {outer, outer};
        indices[dimOfK] = b.add(k, b.evaluate(along, element, width));
        Address at = addressing.locate(b, buffer, indices, {});
        place(buffer, at.storage, at.offset, tiles,
              b.add(b.mul(number, width), element));
      });
    });
  }

  void forEachStep(function_ref<void(Value)> body) {
    int64_t steps = op.getK() / kMmaK;
    if (steps <= kMostUnrolledSteps || getScope(op.getA()) == Scope::Fragment)
      b.unroll(steps, "k", body);
    else
      b.loop(b.index(steps), 1, "k", body, /*factor=*/4);
  }

  /// Gives each element's place among the tiles, and its register.
  void forEachSum(function_ref<void(Value, Value)> body) {
    int64_t row = layout.getLocalStride(0);
    Fields toRegister =
        makeFields({{1, 2, 1},
                    {2, 2, row},
                    {kSumElements, tilesAcross, 2},
                    {kSumElements * tilesAcross, tilesDown, 2 * row}});
    int64_t count = toRegister.getCount();
    b.unroll(count, "r", [&](Value gathered) {
      body(gathered, b.evaluate(toRegister, gathered, count));
    });
  }

  void gatherLeft(Value step, Value left) {
    Layout held = getLayout(op.getA()).getValue();
    int64_t down = held.getLocalStride(op.getTransposeA() ? 1 : 0);
    int64_t along = held.getLocalStride(op.getTransposeA() ? 0 : 1);
    Fields toRegister = describeLeft(along, 2 * along, down);
    toRegister.add({kLeftElements, tilesDown, 2 * down});
    int64_t count = toRegister.getCount();
    Value registers = StorageOp::create(b, op.getA());
    Value first = b.mul(step, 4 * along);
    b.unroll(count, "r", [&](Value gathered) {
      Value reg = b.add(first, b.evaluate(toRegister, gathered, count));
      place(op.getA(), registers, reg, left, gathered);
    });
  }

  void loadLeft(Value step, Value left) {
    if (getScope(op.getA()) == Scope::Fragment)
      return gatherLeft(step, left);
    if (!hasHalves())
      return loadElements(
          op.getA(), op.getTransposeA() ? 0 : 1, /*sumDim=*/0, step, left,
          [&](Value element) {
            return b.evaluate(describeLeft(0, 0, kSquare), element,
                              kLeftElements);
          },
          describeLeft(1, kSquare, 0));
    load({op.getA(),
          op.getTransposeA() ? 0 : 1,
          /*sumDim=*/0,
          {kLastTwoSquares},
          {kOddSquares},
          kMmaRows,
          kLeftElements},
         step, left);
  }

  void loadRight(Value step, Value right) {
    if (!hasHalves())
      return loadElements(
          op.getB(), op.getTransposeB() ? 1 : 0, /*sumDim=*/1, step, right,
          [&](Value) { return b.index(0); },
          makeFields({{1, 2, 1}, {2, 2, kSquare}}));
    SharedOperand operand{op.getB(),
                          op.getTransposeB() ? 1 : 0,
                          /*sumDim=*/1,
                          {kOddSquares},
                          {},
                          kMmaColumns,
                          kRightElements};
    // One load serves two tiles if they lie side by side.
    if (llvm::any_of(layout.getDigits(Level::Register), [](Digit digit) {
          return digit.dim == 1 && digit.stride == kMmaColumns &&
                 digit.radix % 2 == 0;
        })) {
      operand.across = {kLastTwoSquares};
      operand.extent *= 2;
      operand.elements *= 2;
    }
    load(operand, step, right);
  }

  void load(SharedOperand operand, Value step, Value tiles) {
    bool isTransposed = operand.dimOfK == 0;
    (isTransposed ? operand.along : operand.across).push_back(kRowOfSquare);
    for (const PlacedDigit &digit : layout.getPlacedDigits())
      if (digit.level == Level::Warp && digit.dim == operand.sumDim)
        operand.across.push_back({digit.unit, digit.radix, digit.stride});
    Value k = b.add(b.evaluateOnThread(makeFields(operand.along)),
                    b.mul(step, kMmaK));
    Value first = b.evaluateOnThread(makeFields(operand.across));

    // A thread has one row of each eight, but two columns.
    int64_t held = operand.extent / kSquare * (operand.sumDim == 0 ? 1 : 2);
    int64_t localExtent = layout.getLocalExtent(operand.sumDim);
    int64_t extent = getShape(operand.buffer)[1 - operand.dimOfK];
    b.unroll(localExtent / held, "t", [&](Value number) {
      Value outer =
          b.add(first, b.evaluate(layout.getLocalFields(operand.sumDim),
                                  b.mul(number, held), localExtent));
      // The accumulator's padding gets products of whatever is in bounds.
      if (layout.getCoverage(operand.sumDim) > extent)
        outer = b.min(outer, b.index(llvm::alignDown(
                                 extent - 1, isTransposed ? kSquare : 1)));
      std::array indices = {outer, outer};
      indices[operand.dimOfK] = k;
      Address at = addressing.locate(b, operand.buffer, indices, {});
      auto type = VectorType::get(operand.elements, getElementType(tiles));
      storeVector(
          b, LdMatrixOp::create(b, type, at.storage, at.offset, isTransposed),
          tiles, number);
    });
  }

  /// Odd rows go backwards, so that neighbouring products always share a
  /// operand.
  void multiply(const Operands &operands, Value sums) {
    // TF32 takes two instructions for a step.
    int64_t parts = getElementType(op.getA()).isF32() ? 2 : 1;
    auto loadTile = [&](Value tiles, Value number, int64_t part,
                        int64_t width) {
      return loadVector(b, tiles, b.add(b.mul(number, parts), part),
                        width / parts);
    };
    for (int64_t part : llvm::seq(parts)) {
      b.unroll(tilesDown, "m", [&](Value row) {
        Value lhs = loadTile(operands.left, row, part, kLeftElements);
        Value isEven = b.isZero(b.wrap(row, b.index(2)));
        b.unroll(tilesAcross, "n", [&](Value turn) {
          Value column = b.createOrFold<arith::SelectOp>(
              isEven, turn, b.sub(b.index(tilesAcross - 1), turn));
          Value number = b.add(b.mul(row, tilesAcross), column);
          Value rhs = loadTile(operands.right, column, part, kRightElements);
          Value sum = loadVector(b, sums, number, kSumElements);
          sum = MmaOp::create(b, sum.getType(), lhs, rhs, sum);
          storeVector(b, sum, sums, number);
        });
      });
    }
  }

  GemmOp op;
  const Addressing &addressing;
  CodeBuilder b;
  /// The accumulator's.
  Layout layout;
  int64_t tilesDown, tilesAcross;
};

} // namespace

void tile::distributeGemm(GemmOp op, const Addressing &addressing) {
  GemmDistributor(op, addressing).emit();
}
