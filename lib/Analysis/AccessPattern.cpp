//===- AccessPattern.cpp - How a loop moves through memory ----------------===//

#include "tile/Analysis/AccessPattern.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "tile/Analysis/Slices.h"
#include "tile/Dialect/Annotations.h"
#include "tile/Dialect/IndexAnalysis.h"
#include "llvm/Support/CheckedArithmetic.h"

using namespace mlir;
using namespace mlir::tile;

namespace {

/// What is known about a memref. Numbers of zeros are of low bits, in elements.
struct ViewFacts {
  struct Dim {
    std::optional<int64_t> stride;
    int strideZeros = 0;
    int extentZeros = 0;
  };

  SmallVector<Dim, 4> dims;
  /// Of the first element's distance from that of the root.
  int offsetZeros = kAllZeros;
  int64_t rootAlignment = kMaxAccessBytes;
};

} // namespace

static int countZeros(int64_t number) {
  return std::min(llvm::countr_zero<uint64_t>(number), kAllZeros);
}

static ViewFacts describeRoot(Value root) {
  auto type = cast<MemRefType>(root.getType());
  ArgumentInfo info;
  info.extentMultiples.assign(type.getRank(), 1);
  info.strideMultiples.assign(type.getRank(), 1);
  if (auto argument = dyn_cast<BlockArgument>(root))
    info = ArgumentInfo::get(argument);

  ViewFacts facts;
  facts.rootAlignment = info.alignment;
  facts.dims.resize(type.getRank());
  SmallVector<int64_t> strides = type.getStridesAndOffset().first;
  int laterExtentZeros = 0;
  for (int64_t d = type.getRank() - 1; d >= 0; --d) {
    ViewFacts::Dim &dim = facts.dims[d];
    dim.extentZeros = countZeros(type.isDynamicDim(d) ? info.extentMultiples[d]
                                                      : type.getDimSize(d));
    if (!ShapedType::isDynamic(strides[d]))
      dim.stride = strides[d];
    dim.strideZeros = countZeros(dim.stride.value_or(info.strideMultiples[d]));
    if (type.getLayout().isIdentity())
      dim.strideZeros = std::max(dim.strideZeros, laterExtentZeros);
    laterExtentZeros += dim.extentZeros;
  }
  return facts;
}

using ZerosOf = function_ref<int(OpFoldResult)>;

static ViewFacts describe(Value buffer, ZerosOf zerosOf) {
  if (auto cast = buffer.getDefiningOp<memref::CastOp>())
    return describe(cast.getSource(), zerosOf);
  if (isa_and_nonnull<ReshapeOp, SlotOp>(buffer.getDefiningOp())) {
    ViewFacts facts = describeRoot(buffer);
    facts.rootAlignment = describeRoot(getRoot(buffer)).rootAlignment;
    return facts;
  }
  if (auto strided = buffer.getDefiningOp<StridedViewOp>()) {
    ViewFacts facts{{},
                    zerosOf(strided.getOffset()),
                    describeRoot(strided.getSource()).rootAlignment};
    if (strided->hasAttr(kAlignAttr))
      facts = ViewFacts();
    for (auto [extent, stride] :
         llvm::zip_equal(strided.getExtents(), strided.getStrides()))
      facts.dims.push_back(
          {getConstantIntValue(stride), zerosOf(stride), zerosOf(extent)});
    return facts;
  }
  auto view = buffer.getDefiningOp<memref::SubViewOp>();
  if (!view)
    return describeRoot(buffer);

  ViewFacts source = describe(view.getSource(), zerosOf);
  ViewFacts facts{{}, source.offsetZeros, source.rootAlignment};
  llvm::SmallBitVector dropped = view.getDroppedDims();
  for (auto [d, dim, offset, size, step] :
       llvm::enumerate(source.dims, view.getMixedOffsets(),
                       view.getMixedSizes(), view.getMixedStrides())) {
    facts.offsetZeros =
        std::min(facts.offsetZeros, zerosOf(offset) + dim.strideZeros);
    if (dropped[d])
      continue;
    std::optional<int64_t> factor = getConstantIntValue(step);
    facts.dims.push_back({dim.stride && factor
                              ? llvm::checkedMul(*dim.stride, *factor)
                              : std::nullopt,
                          dim.strideZeros + zerosOf(step), zerosOf(size)});
  }
  return facts;
}

bool tile::hasAlignedRows(Value buffer, std::optional<size_t> along) {
  IndexAnalysis indices;
  ViewFacts facts = describe(buffer, [&](OpFoldResult index) {
    return indices.getTrailingZeros(index);
  });
  int zeros = countZeros(kMaxAccessBytes / getStorageBytes(buffer.getType()));
  size_t row = along.value_or(facts.dims.size() - 1);
  return facts.rootAlignment >= kMaxAccessBytes && facts.offsetZeros >= zeros &&
         llvm::all_of(llvm::seq(facts.dims.size()), [&](size_t dim) {
           return dim == row ? facts.dims[dim].stride == 1
                             : facts.dims[dim].strideZeros >= zeros;
         });
}

SmallVector<Value> tile::getAddressOperands(const Access &access) {
  SmallVector<Value> operands = {access.getBuffer()};
  llvm::append_range(operands, access.indices);
  if (auto load = dyn_cast<LoadOp>(access.op); load && load.getPad())
    operands.push_back(load.getPad());
  return operands;
}

/// A vector load runs before the iterations that it serves, and a vector store
/// after them.
static bool canLeaveIteration(const Access &access, ParallelOp loop,
                              ArrayRef<Access> all) {
  if (access.op->getParentOp() != loop || isa<AtomicOp>(access.op) ||
      failed(getPureSlice(getAddressOperands(access), loop)))
    return false;
  const Access *self = std::ranges::find(all, access.op, &Access::op);
  ArrayRef<Access> passed = access.writes() ? ArrayRef(self + 1, all.end())
                                            : ArrayRef(all.begin(), self);
  return llvm::none_of(passed, [&](const Access &other) {
    return (access.writes() || other.writes()) &&
           mayAlias(access.getBuffer(), other.getBuffer());
  });
}

/// `zeros` are those of the first element's offset.
static void setWidths(AccessPattern::Step &step, Value buffer,
                      const ViewFacts &facts, int zeros) {
  step.isConsecutive = true;
  int64_t bytes = getStorageBytes(buffer.getType());
  auto toWidth = [&](int zeros) {
    return std::min(int64_t{1} << std::min(zeros, kAllZeros),
                    kMaxAccessBytes / bytes);
  };
  step.nominalWidth = toWidth(zeros);
  step.width = std::min(step.nominalWidth, facts.rootAlignment / bytes);
  step.unsplitWidth = toWidth(facts.dims[step.bufferDim].extentZeros);
}

AccessPattern::Step tile::analyzeRun(Value buffer, ArrayRef<int> firstZeros,
                                     unsigned dim) {
  IndexAnalysis indices;
  ViewFacts facts = describe(buffer, [&](OpFoldResult index) {
    return indices.getTrailingZeros(index);
  });
  AccessPattern::Step step;
  step.stride = facts.dims[dim].stride;
  step.bufferDim = dim;
  int zeros = facts.offsetZeros;
  for (auto [own, along] : llvm::zip_equal(firstZeros, facts.dims))
    zeros = std::min(zeros, own + along.strideZeros);
  if (step.stride == 1)
    setWidths(step, buffer, facts, zeros);
  return step;
}

static AccessPattern::Step analyzeStep(const Access &access, bool canVectorize,
                                       IndexAnalysis &indices,
                                       unsigned loopDim) {
  auto along = [&](OpFoldResult value) {
    return indices.get(value).getAxis(loopDim);
  };
  auto zerosOf = [&](OpFoldResult index) { return along(index).zeros; };
  ViewFacts facts = describe(access.getBuffer(), zerosOf);
  AccessPattern::Step step;
  step.stride = 0;
  int zeros = facts.offsetZeros;
  int movingOperands = llvm::count_if(
      getAddressOperands(access), [&](Value v) { return along(v).slope != 0; });
  bool isConsecutive = false;
  for (auto [d, index, dim] : llvm::enumerate(access.indices, facts.dims)) {
    zeros = std::min(zeros, zerosOf(index) + dim.strideZeros);
    std::optional<int64_t> slope = along(index).slope;
    if (slope == 0)
      continue;
    step.stride = step.stride && slope && dim.stride
                      ? llvm::checkedMulAdd(*slope, *dim.stride, *step.stride)
                      : std::nullopt;
    isConsecutive = slope == 1 && dim.stride == 1;
    step.bufferDim = d;
  }
  if (canVectorize && isConsecutive && movingOperands == 1)
    setWidths(step, access.getBuffer(), facts, zeros);
  return step;
}

SmallVector<AccessPattern, 2> AccessPattern::collect(ParallelOp loop) {
  SmallVector<Access> accesses = Access::collect(loop);
  llvm::erase_if(accesses, [](const Access &access) {
    return !isInMemory(access.getBuffer());
  });
  IndexAnalysis indices;

  SmallVector<AccessPattern, 2> patterns;
  for (const Access &access : accesses) {
    bool canVectorize = canLeaveIteration(access, loop, accesses);
    patterns.push_back({access, {}});
    for (unsigned dim : llvm::seq(loop.getIndices().size()))
      patterns.back().steps.push_back(
          analyzeStep(access, canVectorize, indices, dim));
  }
  return patterns;
}
