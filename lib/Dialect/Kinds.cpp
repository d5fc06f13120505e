//===- Kinds.cpp - The table of named kinds -------------------------------===//

#include "Kinds.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace mlir::tile;

namespace {

/// What a kind computes with, which settles its accumulator's type.
enum class Domain : uint8_t {
  /// Integers or floats, as the source and the destination suggest.
  Numbers,
  /// Numbers, or their magnitudes, of which one is picked.
  Extrema,
  Magnitudes,
  Floats,
  Integers,
  Booleans,
  /// The source's own values; the result is a position.
  Ranking,
};

/// The options that a kind takes, as bits.
constexpr unsigned kNanPropagate = 1, kCorrection = 2, kFastDiv = 4;

struct Kind {
  StringLiteral name;
  Domain domain;
  std::unique_ptr<Reducer> (*create)(const KindRequest &);
  unsigned options = 0;
  /// Destinations past the first `minDests` may be left out.
  unsigned minDests = 1;
  unsigned maxDests = 1;
  unsigned sources = 1;
};

} // namespace

template <Combiner combiner, Premap premap = Premap::None,
          Finisher finisher = Finisher::None>
static std::unique_ptr<Reducer> fold(const KindRequest &request) {
  return createFold(request, premap, combiner, finisher);
}

template <Combiner combiner>
static std::unique_ptr<Reducer> arg(const KindRequest &request) {
  return createArgExtremum(request, combiner);
}

template <bool withVariance>
static std::unique_ptr<Reducer> moments(const KindRequest &request) {
  return createMoments(request, withVariance);
}

template <bool isCentred>
static std::unique_ptr<Reducer> exponentialSums(const KindRequest &request) {
  return createExponentialSums(request, isCentred);
}

static ArrayRef<Kind> getKinds() {
  using enum Combiner;
  using enum Domain;
  static constexpr Kind kinds[] = {
      {"sum", Numbers, fold<Add>},
      {"prod", Numbers, fold<Mul>},
      {"max", Extrema, fold<Max>, kNanPropagate},
      {"min", Extrema, fold<Min>, kNanPropagate},
      {"abssum", Numbers, fold<Add, Premap::Abs>},
      {"absmax", Magnitudes, fold<Max, Premap::Abs>, kNanPropagate},
      {"sumsquare", Numbers, fold<Add, Premap::Square>},
      {"l2", Floats, fold<Add, Premap::Square, Finisher::Sqrt>},
      {"logsum", Floats, fold<Add, Premap::None, Finisher::Log>},
      {"mean", Floats, moments<false>, kFastDiv},
      {"logsumexp", Floats, createLogSumExp, 0, 1, 3},
      {"welford", Floats, createWelford, kCorrection | kFastDiv, 2, 3},
      {"moments", Floats, moments<true>, kCorrection | kFastDiv, 2, 3},
      {"argmax", Ranking, arg<Max>, kNanPropagate, 1, 2},
      {"argmin", Ranking, arg<Min>, kNanPropagate, 1, 2},
      {"bitand", Integers, fold<And>},
      {"bitor", Integers, fold<Or>},
      {"bitxor", Integers, fold<Xor>},
      {"any", Booleans, fold<Or>},
      {"all", Booleans, fold<And>},
      {"expsum_weighted", Floats, exponentialSums<false>, 0, 3, 3, 2},
      {"expsum_centred", Floats, exponentialSums<true>, 0, 4, 4, 2},
  };
  return kinds;
}

bool tile::holdsIntegers(Type wide, Type narrow) {
  unsigned room = wide.getIntOrFloatBitWidth();
  unsigned width = narrow.getIntOrFloatBitWidth();
  return isUnsigned(wide) == isUnsigned(narrow)
             ? room >= width
             : isUnsigned(narrow) && room > width;
}

/// Whether an extremum would compare other integers in the destination's type
/// than the source has. A state that is kept has to be of that type.
static bool wouldWrap(Domain domain, const KindRequest &request) {
  Type source = request.getSourceType(), dest = request.destTypes.front();
  if ((domain != Domain::Extrema && domain != Domain::Magnitudes) ||
      !source.isInteger() || !dest.isInteger() || request.keepsState)
    return false;
  if (domain == Domain::Magnitudes && isUnsigned(dest))
    return dest.getIntOrFloatBitWidth() < source.getIntOrFloatBitWidth();
  return !holdsIntegers(dest, source);
}

static Type getDefaultAccumulator(Domain domain, const KindRequest &request) {
  Type source = request.getSourceType(), dest = request.destTypes.front();
  Builder builder(source.getContext());
  if (request.comparesWide)
    return source.isUnsignedInteger(64) ? source : builder.getI64Type();
  if (domain == Domain::Booleans)
    return builder.getI1Type();
  if (domain == Domain::Ranking)
    return isNarrowFloat(source) ? builder.getF32Type() : source;
  if (source.isF64() || dest.isF64())
    return builder.getF64Type();
  if (isa<FloatType>(source) || isa<FloatType>(dest))
    return builder.getF32Type();
  return dest;
}

static LogicalResult checkTypes(const Kind &kind, const KindRequest &request,
                                Reducer::ErrorEmitter refuse) {
  Type source = request.getSourceType();
  Type dest = request.destTypes.front();
  Type accumulator = request.accumulator;
  bool takesIntegers =
      kind.domain == Domain::Integers || kind.domain == Domain::Booleans;
  if (takesIntegers && !(source.isInteger() && dest.isInteger()))
    return refuse() << "takes integers and booleans, but found " << source
                    << " into " << dest;
  if (kind.domain == Domain::Floats)
    for (Type result : ArrayRef(request.destTypes).take_front(2))
      if (!isa<FloatType>(result))
        return refuse() << "gives a float, but the destination holds "
                        << result;
  if (kind.domain == Domain::Ranking &&
      (!dest.isInteger() || dest.isInteger(1)))
    return refuse() << "gives an integer, but the destination holds " << dest;

  bool isFloat = isa<FloatType>(accumulator);
  if (!isElementType(accumulator) ||
      (isFloat &&
       (takesIntegers || accumulator.getIntOrFloatBitWidth() < 16)) ||
      (!isFloat && kind.domain == Domain::Floats) ||
      (kind.domain == Domain::Booleans && !accumulator.isInteger(1)))
    return refuse() << "cannot accumulate in " << accumulator;
  return success();
}

static LogicalResult checkOptions(const Kind &kind, const KindRequest &request,
                                  Reducer::ErrorEmitter refuse) {
  if (request.nanPropagate && !(kind.options & kNanPropagate))
    return refuse() << "has no option 'nan_propagate'";
  if (request.correction && !(kind.options & kCorrection))
    return refuse() << "has no option 'correction'";
  if (request.fastDiv && !(kind.options & kFastDiv))
    return refuse() << "has no option 'fast_div'";
  if (request.fastDiv && request.accumulator.isF64())
    return refuse() << "has no 'fast_div' in f64";
  return success();
}

std::unique_ptr<Reducer> Reducer::get(StringRef name,
                                      const ReducerRequest &given,
                                      ErrorEmitter emitError) {
  ArrayRef<Kind> kinds = getKinds();
  const Kind *kind = std::ranges::find(kinds, name, &Kind::name);
  if (kind == kinds.end()) {
    emitError() << "unknown kind '" << name << "'; expected one of "
                << llvm::join(llvm::map_range(kinds, std::mem_fn(&Kind::name)),
                              ", ");
    return nullptr;
  }

  auto refuse = [&] { return emitError() << "'" << name << "' "; };
  KindRequest request{given};
  if (given.keepsState) {
    Type last = given.destTypes.back();
    request.destTypes.assign(kind->minDests,
                             kind->domain == Domain::Ranking
                                 ? IntegerType::get(last.getContext(), 64)
                                 : last);
  }
  size_t dests = request.destTypes.size();
  if (given.sourceTypes.size() != kind->sources || dests < kind->minDests ||
      dests > kind->maxDests) {
    InFlightDiagnostic diagnostic = refuse();
    diagnostic << "takes " << kind->sources
               << (kind->sources > 1 ? " sources and " : " source and ")
               << kind->minDests;
    if (kind->maxDests > kind->minDests)
      diagnostic << (kind->maxDests > kind->minDests + 1 ? " to " : " or ")
                 << kind->maxDests;
    diagnostic << (kind->maxDests > 1 ? " destinations" : " destination")
               << ", but found " << given.sourceTypes.size() << " and "
               << dests;
    return nullptr;
  }

  if (!request.accumulator) {
    request.comparesWide = wouldWrap(kind->domain, request);
    request.accumulator = getDefaultAccumulator(kind->domain, request);
  }
  if (failed(checkOptions(*kind, request, refuse)) ||
      failed(checkTypes(*kind, request, refuse)))
    return nullptr;
  return kind->create(request);
}
