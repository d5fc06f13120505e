//===- MergeReductions.cpp - tile-merge-reductions ------------------------===//
//
// A sum whose terms use another fold's result takes a second pass over the row.
// But that result is constant along the row, so it can often move out:
//
//   sum(k * x)                  = k * sum(x)
//   sum(exp(x + k) * y)         = exp(max(x) + k) * sum(exp(x - max(x)) * y)
//   sum((x + k) * (x + k))      = n * (variance(x) + (mean(x) + k)^2)
//
// The reducers on the right each take one pass.
//
//===----------------------------------------------------------------------===//

#include "Fusion/Editing.h"
#include "Fusion/LongProducts.h"
#include "Fusion/OneHotSums.h"
#include "Schedule/FusedRules.h"
#include "Schedule/Views.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"
#include "tile/Dialect/Annotations.h"
#include "tile/Transforms/Passes.h"

namespace mlir::tile {
#define GEN_PASS_DEF_MERGEREDUCTIONSPASS
#include "tile/Transforms/Passes.h.inc"
} // namespace mlir::tile

using namespace mlir;
using namespace mlir::tile;

/// A sum or a product of more parts is left as it is.
static constexpr size_t kMostParts = 16;

namespace {

/// A term that may be subtracted, or a factor that may divide.
struct Part {
  Value value;
  bool isInverse = false;
};

/// The parts that change along the row, and those that do not.
struct Parts {
  SmallVector<Part> varying, constant;
};

class Merger {
public:
  Merger(FusionOp fusion, const FusionStructure &structure)
      : fusion(fusion), structure(structure), b(fusion) {}

  /// Rewrites one fold, if it can. The structure is then out of date.
  bool mergeOne() {
    for (FoldLike fold : structure.folds) {
      auto op = cast<FoldOp>(fold.op);
      Value source = op.getSources().front();
      Type type = source.getType();
      level = structure.getLevel(source);
      if (fold.getDims() != structure.row || level == 0 || op->use_empty() ||
          !llvm::is_contained({"sum", "mean", "sumsquare"}, fold.getKind()) ||
          !(type.isF32() || type.isF64()) || op.getType(0) != type ||
          op.getAccumulator())
        continue;
      current = op;
      b.setInsertionPoint(op);
      b.setLoc(CodeBuilder(op).getLoc());
      Value sum = fold.getKind() == "sumsquare" ? sumDeviations(source)
                                                : sumProduct(source);
      if (!sum)
        continue;
      op.getResult(0).replaceAllUsesWith(
          fold.getKind() == "mean" ? make<arith::DivFOp>(sum, getCount())
                                   : sum);
      return true;
    }
    return false;
  }

  /// The length of a row is known, so a mean need not count its elements.
  void expandMeans() {
    for (FoldLike fold : structure.folds) {
      current = cast<FoldOp>(fold.op);
      Type type = current.getType(0),
           source = current.getSources()[0].getType();
      if (fold.getKind() != "mean" || fold.getDims() != structure.row ||
          fold.keepsState() ||
          (isNarrowFloat(source) ? !type.isF32() : source != type) ||
          current.getAccumulator() || current.getFastDiv())
        continue;
      b.setInsertionPoint(current);
      b.setLoc(CodeBuilder(current).getLoc());
      Value sum = addFold("sum", current.getSources(), 1)[0];
      current.getResult(0).replaceAllUsesWith(
          make<arith::DivFOp>(sum, getCount()));
    }
  }

  /// A maximum that an online reducer finds anyway needs no fold of its own,
  /// nor does a plain sum of exponentials beside a weighted one.
  void shareResults() {
    for (FoldLike fold : structure.folds) {
      bool isMax = fold.getKind() == "max" && fold.op->hasAttr("nan_propagate");
      bool isPlain = fold.getKind() == "logsumexp" &&
                     fold.op->getNumResults() == 3 &&
                     fold.op->getResult(0).use_empty();
      if ((!isMax && !isPlain) || fold.getDims() != structure.row)
        continue;
      Value source = fold.op->getOperand(0);
      FoldOp other = findFold("expsum_centred", source);
      other = other ? other : findFold("expsum_weighted", source);
      ValueRange parts = other ? other.getResults() : ValueRange();
      if (FoldOp plain = findFold("logsumexp", source);
          !other && isMax && plain)
        parts = plain.getResults().drop_front();
      if (parts.empty() ||
          parts[0].getType() != fold.op->getResult(0).getType() ||
          structure.getDims(parts[0]) !=
              structure.getDims(fold.op->getResult(0)) ||
          !moveBefore(parts[0].getDefiningOp(), fold.op))
        continue;
      for (auto [ours, theirs] :
           llvm::zip(fold.op->getResults().drop_front(isPlain ? 1 : 0), parts))
        ours.replaceAllUsesWith(theirs);
    }
  }

private:
  template <typename Op, typename... Operands>
  Value make(Operands... operands) {
    return Op::create(b, operands...);
  }

  Value getConstant(double number) {
    return createScalar(b, current.getType(0), number);
  }

  bool varies(Value value) const {
    return structure.getDims(value) & structure.row;
  }

  /// Whether it is ready a pass before the current fold's terms are.
  bool isEarly(Value value) const { return structure.getLevel(value) < level; }

  /// Moves an op up with all that it needs, unless that is `place` itself.
  bool moveBefore(Operation *op, Operation *place) {
    SmallVector<Operation *> slice = getSlice(fusion, op->getResults());
    if (llvm::is_contained(slice, place))
      return false;
    for (Operation *needed : slice)
      if (place->isBeforeInBlock(needed))
        needed->moveBefore(place);
    return true;
  }

  FoldOp findFold(StringRef kind, ValueRange sources) const {
    for (FoldLike fold : structure.folds)
      if (fold.getKind() == kind && fold.getDims() == structure.row &&
          !fold.op->use_empty() &&
          llvm::equal(fold.op->getOperands().take_front(sources.size()),
                      sources))
        return cast<FoldOp>(fold.op);
    return nullptr;
  }

  ValueRange addFold(StringRef kind, ValueRange sources, size_t results) {
    return FoldOp::create(b, SmallVector<Type>(results, current.getType(0)),
                          sources,
                          {b.getNamedAttr("reducer", b.getStringAttr(kind)),
                           b.getNamedAttr("dims", current.getDimsAttr())})
        .getResults();
  }

  Value getCount() {
    CodeBuilder host(fusion);
    Value count = host.index(1);
    for (int dim : listDims(structure.row))
      count = host.mul(count, host.index(fusion.getExtents()[dim]));
    return arith::SIToFPOp::create(
        b, current.getType(0),
        arith::IndexCastOp::create(b, b.getI64Type(), count));
  }

  /// The largest power of two up to 1 / n, so that scaling by it is exact.
  Value getShare() {
    auto type = cast<FloatType>(current.getType(0));
    unsigned width = type.getWidth(), digits = type.getFPMantissaWidth() - 1;
    Type word = b.getIntegerType(width);
    Value bits = make<arith::BitcastOp>(
        word, make<arith::DivFOp>(getConstant(1), getCount()));
    Value mask = arith::ConstantOp::create(
        b, b.getIntegerAttr(word, APInt::getBitsSetFrom(width, digits)));
    return make<arith::BitcastOp>(type, make<arith::AndIOp>(bits, mask));
  }

  bool hasMaximum(Value value) const {
    return findFold("max", value) || findFold("logsumexp", value);
  }

  template <typename Join, typename Invert>
  std::optional<Parts> flatten(Value value, function_ref<bool(Value)> isAtom) {
    Parts parts;
    SmallVector<Part> pending = {{value}};
    for (size_t steps = 0; !pending.empty(); ++steps) {
      auto [next, isInverse] = pending.pop_back_val();
      Operation *op = next.getDefiningOp();
      if (steps > 2 * kMostParts)
        return std::nullopt;
      if (!varies(next)) {
        parts.constant.push_back({next, isInverse});
      } else if (!isAtom(next) && isa_and_nonnull<Join, Invert>(op)) {
        pending.push_back({op->getOperand(1), isInverse != isa<Invert>(op)});
        pending.push_back({op->getOperand(0), isInverse});
      } else {
        parts.varying.push_back({next, isInverse});
      }
    }
    return parts;
  }

  /// Fails unless all that varies is early.
  std::optional<Parts> getTerms(Value value) {
    auto terms = flatten<arith::AddFOp, arith::SubFOp>(value, [&](Value it) {
      return structure.getLevel(it) == 0 || (it != value && hasMaximum(it));
    });
    if (!terms || !llvm::all_of(terms->varying, [&](const Part &part) {
          return isEarly(part.value);
        }))
      return std::nullopt;
    return terms;
  }

  /// The earliest go first: those are the maxima, which may cancel.
  Value addUp(Value sum, ArrayRef<Part> terms) {
    for (int turn : llvm::seq_inclusive(0, level))
      for (auto [value, isInverse] : terms)
        if (structure.getLevel(value) == turn)
          sum = isInverse ? make<arith::SubFOp>(sum, value)
                          : make<arith::AddFOp>(sum, value);
    return sum;
  }

  Value multiply(Value product, ArrayRef<Part> factors) {
    for (auto [value, isInverse] : factors)
      product = isInverse ? make<arith::DivFOp>(product, value)
                          : make<arith::MulFOp>(product, value);
    return product;
  }

  Value sumProduct(Value source) {
    auto negated = source.getDefiningOp<arith::NegFOp>();
    if (negated) {
      Value sum = sumProduct(negated.getOperand());
      return sum ? make<arith::NegFOp>(sum) : nullptr;
    }
    if (auto square = source.getDefiningOp<arith::MulFOp>();
        square && square.getLhs() == square.getRhs())
      return sumDeviations(square.getLhs());
    std::optional<Parts> factors = flatten<arith::MulFOp, arith::DivFOp>(
        source, [&](Value it) { return structure.getLevel(it) == 0; });
    if (!factors || factors->varying.empty())
      return nullptr;
    SmallVector<Part> &varying = factors->varying;
    Part *weight = llvm::find_if(varying, [&](const Part &it) {
      return !it.isInverse && !isEarly(it.value) &&
             it.value.getDefiningOp<math::ExpOp>();
    });
    if (weight != varying.end()) {
      Value exponent = weight->value.getDefiningOp()->getOperand(0);
      varying.erase(weight);
      // The constants may be what keeps a product of two in range.
      if (varying.size() > 1 || (!varying.empty() && varying[0].isInverse))
        return nullptr;
      return sumExponentials(exponent,
                             varying.empty() ? nullptr : varying[0].value,
                             factors->constant);
    }
    if (factors->constant.empty())
      return sumOffsets(source);
    return varying.size() == 1 ? sumScaled(varying[0], factors->constant)
                               : nullptr;
  }

  /// The factors may be what keeps the sum in range, so it is taken in f64.
  Value sumScaled(Part term, SmallVector<Part> factors) {
    if (term.isInverse || !isEarly(term.value) || !term.value.getType().isF32())
      return nullptr;
    Type wide = b.getF64Type();
    for (Part &factor : factors)
      factor.value = make<arith::ExtFOp>(wide, factor.value);
    Value sum = addFold("sum", term.value, 1)[0];
    sum.setType(wide);
    // An infinite factor makes NaN of a zero, or of terms of both signs.
    auto scaleExtreme = [&](StringRef kind) {
      return multiply(
          make<arith::ExtFOp>(wide, addFold(kind, term.value, 1)[0]), factors);
    };
    Value least = scaleExtreme("min");
    sum = passNaN(make<arith::AddFOp>(least, scaleExtreme("max")),
                  multiply(sum, factors));
    return ifNotEmpty(make<arith::TruncFOp>(b.getF32Type(), sum));
  }

  Value passNaN(Value probe, Value otherwise) {
    return make<arith::SelectOp>(
        make<arith::CmpFOp>(arith::CmpFPredicate::UNO, probe, probe), probe,
        otherwise);
  }

  /// Whether it divides by the sum of the exponentials of `x`, which is 0 only
  /// if they all are.
  static bool normalizes(Part factor, Value x) {
    Value value = factor.value;
    if (auto choice = value.getDefiningOp<arith::SelectOp>())
      value = choice.getFalseValue();
    if (auto product = value.getDefiningOp<arith::MulFOp>();
        product && product.getLhs().getDefiningOp<math::ExpOp>())
      value = product.getRhs();
    auto fold = value.getDefiningOp<FoldOp>();
    return factor.isInverse && fold &&
           FoldLike{fold}.getKind() == "logsumexp" &&
           fold.getSources().front() == x &&
           value == fold.getResults().back() && fold.getNumResults() == 3;
  }

  static bool isFiniteNumber(Part factor) {
    FloatAttr number;
    return matchPattern(factor.value, m_Constant(&number)) &&
           number.getValue().isFiniteNonZero();
  }

  /// The sum of exp(exponent) times constants, and a weight if there is one.
  Value sumExponentials(Value exponent, Value weight,
                        SmallVector<Part> constants) {
    std::optional<Parts> terms = getTerms(exponent);
    if (!terms || terms->varying.size() != 1 || terms->varying[0].isInverse)
      return nullptr;
    Value x = terms->varying[0].value;
    // An infinite factor makes NaN of a term of 0, or of terms of both signs.
    bool isFinite = llvm::all_of(constants, [&](Part it) {
      return normalizes(it, x) || isFiniteNumber(it);
    });
    if (weight && !isFinite)
      return nullptr;
    ValueRange plain = addFold("logsumexp", x, 3).drop_front();
    Value sum = plain[1];
    if (weight) {
      // The exponentials are not normalised yet, so n of them could overflow.
      Value share = getShare();
      sum = isEarly(weight)
                ? addFold("expsum_weighted",
                          {x, make<arith::MulFOp>(weight, share)}, 3)[2]
                : sumWeightedTerms(x, plain[1], weight, share);
      constants.push_back({share, /*isInverse=*/true});
    }
    if (!sum)
      return nullptr;
    Value top = addUp(plain[0], terms->constant);
    // A shift of +inf makes NaN of an element of -inf, which the maximum hides.
    if (followsLowElements(terms->constant)) {
      Value bottom = addUp(addFold("min", x, 1)[0], terms->constant);
      top = make<arith::MaximumFOp>(top, bottom);
    }
    Value scale = make<math::ExpOp>(top);
    sum = multiply(make<arith::MulFOp>(scale, sum), constants);
    if (!isFinite) {
      Value bottom = addUp(addFold("min", x, 1)[0], terms->constant);
      sum = passNaN(multiply(make<math::ExpOp>(bottom), constants), sum);
    }
    return ifNotEmpty(sum);
  }

  /// The ops that they are computed by.
  SmallVector<Operation *> getOps(ArrayRef<Part> parts) const {
    return getSlice(fusion,
                    llvm::map_to_vector(parts, std::mem_fn(&Part::value)));
  }

  /// Whether one element of -inf could make them infinite.
  bool followsLowElements(ArrayRef<Part> parts) const {
    return llvm::any_of(getOps(parts), [](Operation *op) {
      std::optional<FoldLike> fold = FoldLike::get(op);
      return fold && !llvm::is_contained({"max", "logsumexp"}, fold->getKind());
    });
  }

  bool isUsedBy(Value value, ArrayRef<Part> parts) const {
    return llvm::any_of(getOps(parts), [&](Operation *op) {
      return llvm::is_contained(getUsedValues(op), value);
    });
  }

  /// The sum of exp(x - max(x)) * weight * share. That of the exponentials is
  /// `total`.
  Value sumWeightedTerms(Value x, Value total, Value weight, Value share) {
    std::optional<Parts> terms = getTerms(weight);
    if (!terms)
      return nullptr;
    SmallVector<Part> sums, &constants = terms->constant;
    Value offset = getConstant(0);
    for (auto [y, isInverse] : terms->varying) {
      Value scaled = make<arith::MulFOp>(y, share);
      if (!hasMaximum(y)) {
        // Such a constant may cancel most of each element.
        if (isUsedBy(y, constants))
          return nullptr;
        sums.push_back(
            {addFold("expsum_weighted", {x, scaled}, 3)[2], isInverse});
        continue;
      }
      // exp(d) * d is small, and its two maxima are then one.
      ValueRange centred =
          addFold("expsum_centred", {x, y == x ? x : scaled}, 4);
      Value sum = centred[2], largest = centred[3];
      if (y == x)
        sum = make<arith::MulFOp>(sum, share);
      else
        largest = make<arith::DivFOp>(largest, share);
      sums.push_back({sum, isInverse});
      // Each maximum meets its own shift before the sum of the others.
      SmallVector<Part> own;
      Part *shift = llvm::find_if(constants, [&, y = y](const Part &it) {
        std::optional<FoldLike> fold = FoldLike::get(it.value.getDefiningOp());
        return fold && fold->op->getOperand(0) == y;
      });
      if (shift != constants.end()) {
        own.push_back({shift->value, shift->isInverse != isInverse});
        constants.erase(shift);
      }
      offset = addUp(offset, {{addUp(largest, own), isInverse}});
    }
    total = make<arith::MulFOp>(total, share);
    return addUp(make<arith::MulFOp>(addUp(offset, constants), total), sums);
  }

  /// The mean and the variance of an early value plus constants. Their sum must
  /// use a mean itself: Welford's would be less exact than any other centre.
  std::optional<std::pair<Value, Value>> getMoments(Value value) {
    std::optional<Parts> terms = getTerms(value);
    if (!terms || terms->varying.size() != 1)
      return std::nullopt;
    if (llvm::none_of(getOps(terms->constant), [](Operation *op) {
          std::optional<FoldLike> fold = FoldLike::get(op);
          return fold && llvm::is_contained({"sum", "mean"}, fold->getKind());
        }))
      return std::nullopt;
    auto [x, isInverse] = terms->varying[0];
    ValueRange moments = addFold("welford", x, 2);
    Value mean = isInverse ? make<arith::NegFOp>(moments[0]) : moments[0];
    return std::pair(addUp(mean, terms->constant), moments[1]);
  }

  Value sumOffsets(Value value) {
    auto moments = getMoments(value);
    return moments ? ifNotEmpty(make<arith::MulFOp>(getCount(), moments->first))
                   : nullptr;
  }

  Value sumDeviations(Value value) {
    auto moments = getMoments(value);
    if (!moments)
      return nullptr;
    auto [mean, variance] = *moments;
    return ifNotEmpty(make<arith::MulFOp>(
        getCount(), make<math::FmaOp>(mean, mean, variance)));
  }

  /// A sum of nothing is 0, whatever its statistics are.
  Value ifNotEmpty(Value sum) {
    Value isEmpty = arith::CmpFOp::create(b, arith::CmpFPredicate::OEQ,
                                          getCount(), getConstant(0));
    return make<arith::SelectOp>(isEmpty, getConstant(0), sum);
  }

  FusionOp fusion;
  const FusionStructure &structure;
  CodeBuilder b;
  FoldOp current;
  int level = 0;
};

} // namespace

static void merge(FusionOp fusion) {
  resolveOneHotSums(fusion);
  widenLongProducts(fusion);
  FusionStructure structure(fusion);
  // A selection must see the same bits of a value, however long its rows are.
  if (structure.folds.empty() || structure.slots || !structure.cutoffs.empty())
    return;
  bool readsOnce;
  {
    ScratchScope scratch(fusion);
    CodeBuilder b(fusion);
    FusedProblem problem(b, fusion);
    readsOnce = (problem.countLevels() < 2 && !problem.storesAfterFolds()) ||
                keepsRowsOnChip(problem);
    structure = problem.structure;
  }
  if (readsOnce) {
    Merger(fusion, structure).expandMeans();
    return simplify(fusion);
  }
  int nearestDim = llvm::countr_zero(structure.row);
  // Each step takes one fold to a lower level, so this ends.
  while (Merger(fusion, FusionStructure(fusion, nearestDim)).mergeOne())
    simplify(fusion);
  simplify(fusion);
  Merger(fusion, FusionStructure(fusion, nearestDim)).shareResults();
  simplify(fusion);
}

namespace {
struct MergeReductions : tile::impl::MergeReductionsPassBase<MergeReductions> {
  void runOnOperation() override {
    SmallVector<FusionOp> fusions;
    getOperation().walk([&](FusionOp fusion) { fusions.push_back(fusion); });
    llvm::for_each(fusions, merge);
  }
};
} // namespace
