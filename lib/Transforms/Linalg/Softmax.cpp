//===- Softmax.cpp - linalg.softmax as a tile program ---------------------===//
//
// Rows of a known length that fit a block's registers are read once. Any others
// are read twice: a whole-tensor logsumexp finds their statistics first.
//
//===----------------------------------------------------------------------===//

#include "Extents.h"
#include "Linalg/Host.h"
#include "Linalg/Lowerings.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "tile/Dialect/Architecture.h"
#include "tile/Dialect/Limits.h"

using namespace mlir;
using namespace mlir::tile;

static constexpr int64_t kLeastThreads = 128;
/// What a thread holds of a tile.
static constexpr int64_t kThreadBytes = 128;

namespace {

class SoftmaxEmitter {
public:
  SoftmaxEmitter(Operation *op, Value source, Value dest, int dim)
      : b(op), source(source), dest(dest), dim(dim),
        extents(getExtents(b, source)), tile(extents.size(), 1),
        type(getElementType(source).isF64() ? b.getF64Type() : b.getF32Type()),
        elementsEach(kThreadBytes / getStorageBytes(type)) {}

  void emit() {
    for (auto [along, extent] : llvm::enumerate(extents))
      guardExtent(b, dest, along, extent);
    if (chooseWholeRows())
      emitInRegisters();
    else
      emitInTwoPasses();
  }

private:
  SmallVector<int> getDims() const {
    return llvm::to_vector(llvm::seq<int>(extents.size()));
  }

  SmallVector<int> getKeptDims() const {
    return llvm::filter_to_vector(getDims(), [&](int d) { return d != dim; });
  }

  /// Whether a block can hold its rows, and still read whole sectors.
  bool chooseWholeRows() {
    int64_t length = getConstantIntValue(extents[dim]).value_or(0);
    int64_t rows = dim == getDims().back()
                       ? 1
                       : kSectorBytes / getStorageBytes(source.getType());
    if (length < 1 || length > kMaxThreads * elementsEach / rows)
      return false;
    tile[dim] = length;
    widenTile(tile, extents, getKeptDims(),
              std::max<int64_t>(
                  rows, kLeastThreads * elementsEach /
                            static_cast<int64_t>(llvm::PowerOf2Ceil(length))));
    return true;
  }

  /// Opens the launch, and gives a fragment that holds the block's tile.
  Value loadTile(ArrayRef<int> dims) {
    int64_t warps = llvm::divideCeilSigned(ShapedType::getNumElements(tile),
                                           elementsEach * kWarpSize);
    corner = launchOverTiles(b, extents, dims, tile,
                             std::max(warps * kWarpSize, kLeastThreads));
    Value values = AllocOp::create(b, FragmentType::get(tile, type), "values");
    CopyOp::create(b, source, corner, values, ValueRange(), nullptr, nullptr);
    return values;
  }

  void storeTile(Value values) {
    CopyOp::create(b, values, ValueRange(), dest, corner, nullptr, nullptr);
  }

  Value allocateStatistic(StringRef name) {
    SmallVector<int64_t> shape = tile;
    shape[dim] = 1;
    return AllocOp::create(b, FragmentType::get(shape, type), name);
  }

  void reduce(StringRef kind, Value from, ValueRange into) {
    ReduceOp::create(b, b.getStringAttr(kind), from, into,
                     b.getDenseI64ArrayAttr(dim));
  }

  /// Replaces each value with a function of it and of its row's statistic.
  void update(Value values, Value statistic,
              function_ref<Value(Value, Value)> compute) {
    b.parallel(getAsIndexOpFoldResult(b.getContext(), getShape(values)),
               [&](ValueRange at) {
                 SmallVector<Value> row(at);
                 row[dim] = b.index(0);
                 Value value = LoadOp::create(b, type, values, at, nullptr);
                 Value shared =
                     LoadOp::create(b, type, statistic, row, nullptr);
                 StoreOp::create(b, compute(value, shared), values, at);
               });
  }

  void exponentiate(Value values, Value largest) {
    update(values, largest, [&](Value value, Value shift) -> Value {
      return math::ExpOp::create(b, arith::SubFOp::create(b, value, shift));
    });
  }

  void normalize(Value values, Value total) {
    update(values, total, [&](Value weight, Value sum) -> Value {
      Value scale = arith::DivFOp::create(b, createScalar(b, type, 1), sum);
      return arith::MulFOp::create(b, weight, scale);
    });
  }

  void emitInRegisters() {
    Value values = loadTile(getKeptDims());
    Value largest = allocateStatistic("largest");
    reduce("max", values, largest);
    exponentiate(values, largest);
    Value total = allocateStatistic("total");
    reduce("sum", values, total);
    normalize(values, total);
    storeTile(values);
  }

  void emitInTwoPasses() {
    SmallVector<OpFoldResult> rows = extents;
    rows[dim] = b.getIndexAttr(1);
    auto found = llvm::map_to_vector(
        std::array{"logsumexp", "largest", "total"},
        [&](StringRef name) { return allocateTemporary(b, rows, type, name); });
    reduce("logsumexp", source, found);

    widenTile(tile, extents, getDims(), kLeastThreads * elementsEach);
    Value values = loadTile(getDims());
    SmallVector<Value> row = corner;
    row[dim] = b.index(0);
    auto fetch = [&](Value array) {
      Value statistic = allocateStatistic(getBufferName(array));
      CopyOp::create(b, array, row, statistic, ValueRange(), nullptr, nullptr);
      return statistic;
    };
    Value largest = fetch(found[1]);
    // The sum would have met inf - inf, which logsumexp steps around.
    update(largest, largest, [&](Value value, Value) -> Value {
      return arith::AddFOp::create(b, value,
                                   arith::SubFOp::create(b, value, value));
    });
    exponentiate(values, largest);
    normalize(values, fetch(found[2]));
    storeTile(values);
  }

  CodeBuilder b;
  Value source, dest;
  int dim;
  SmallVector<OpFoldResult> extents;
  SmallVector<int64_t> tile;
  /// What it computes in.
  Type type;
  int64_t elementsEach;
  SmallVector<Value> corner;
};

} // namespace

void tile::emitSoftmax(Operation *op, Value source, Value dest, int dim) {
  SoftmaxEmitter(op, source, dest, dim).emit();
}
