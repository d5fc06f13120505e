//===- Kinds.h - The reducers behind the named kinds ------------*- C++ -*-===//

#ifndef TILE_LIB_DIALECT_KINDS_H
#define TILE_LIB_DIALECT_KINDS_H

#include "tile/Dialect/Reducer.h"

namespace mlir::tile {

/// A request that has been checked against its kind, with the accumulator's
/// type filled in.
struct KindRequest : ReducerRequest {
  Type getSourceType() const { return sourceTypes.front(); }
  Type getCountType() const {
    return IntegerType::get(accumulator.getContext(), isShort ? 32 : 64);
  }

  /// The accumulator was chosen to compare integers that the destination's
  /// type would wrap.
  bool comparesWide = false;
};

/// Whether one integer type has every value of another.
bool holdsIntegers(Type wide, Type narrow);

enum class Combiner : uint8_t { Add, Mul, Max, Min, And, Or, Xor };
enum class Premap : uint8_t { None, Abs, Square };
enum class Finisher : uint8_t { None, Sqrt, Log };

/// The state is one number.
std::unique_ptr<Reducer> createFold(const KindRequest &request, Premap premap,
                                    Combiner combiner, Finisher finisher);
/// `combiner` is Max or Min.
std::unique_ptr<Reducer> createArgExtremum(const KindRequest &request,
                                           Combiner combiner);
std::unique_ptr<Reducer> createLogSumExp(const KindRequest &request);
std::unique_ptr<Reducer> createExponentialSums(const KindRequest &request,
                                               bool isCentred);
/// The mean alone from a sum, or with the variance from a sum of squares too.
std::unique_ptr<Reducer> createMoments(const KindRequest &request,
                                       bool withVariance);
std::unique_ptr<Reducer> createWelford(const KindRequest &request);

/// A reducer that accumulates in the request's type.
class NamedReducer : public Reducer {
protected:
  explicit NamedReducer(KindRequest request) : request(std::move(request)) {}

  Value widen(ImplicitLocOpBuilder &b, const Element &element) const {
    return convertScalar(b, element.values.front(), request.getSourceType(),
                         request.accumulator);
  }
  /// From the accumulator's type to that of destination `index`.
  Value narrow(ImplicitLocOpBuilder &b, Value value, unsigned index) const {
    return convertScalar(b, value, request.accumulator,
                         request.destTypes[index]);
  }
  Value getConstant(ImplicitLocOpBuilder &b, double number) const {
    return createScalar(b, request.accumulator, number);
  }

  KindRequest request;
};

} // namespace mlir::tile

#endif // TILE_LIB_DIALECT_KINDS_H
