//===- SelectRegisters.cpp - Keeps private buffers out of local memory ----===//

#include "Threads/SelectRegisters.h"

#include "Launches.h"
#include "Threads/Addressing.h"
#include "tile/Dialect/IndexAnalysis.h"

using namespace mlir;
using namespace mlir::tile;

/// Of the one dimension that such an index runs along.
static constexpr int64_t kMostChoices = 8;

/// That dimension, if there is just one.
static std::optional<size_t> findChoice(const Access &access,
                                        const Uniformity &uniformity) {
  ValueRange indices = access.indices;
  auto varying = llvm::find_if_not(indices, isUnrolledAway);
  size_t dim = varying - indices.begin();
  if (varying == indices.end() || !isa<LoadOp>(access.op) ||
      !uniformity.varies(*varying) ||
      !llvm::all_of(indices.drop_front(dim + 1), isUnrolledAway))
    return std::nullopt;
  int64_t extent = getShape(access.getBuffer())[dim];
  Builder b(access.op);
  return extent <= kMostChoices &&
                 isKnownInRange(*varying, b.getIndexAttr(extent))
             ? std::optional(dim)
             : std::nullopt;
}

static void select(const Access &access, size_t dim) {
  CodeBuilder b(access.op);
  Value index = access.indices[dim], chosen;
  for (int64_t choice : llvm::seq(getShape(access.getBuffer())[dim])) {
    Value number = b.index(choice);
    auto load = cast<LoadOp>(b.clone(*access.op));
    load.getIndicesMutable()[dim].set(number);
    chosen = chosen ? b.select(b.test(arith::CmpIPredicate::eq, index, number),
                               load, chosen)
                    : load;
  }
  access.op->getResult(0).replaceAllUsesWith(chosen);
  access.op->erase();
}

void tile::selectRegisters(LaunchOp launch, const Uniformity &uniformity) {
  SmallVector<std::pair<Access, size_t>> found;
  for (Operation *alloc : collectOps<AllocOp>(launch)) {
    if (getScope(alloc->getResult(0)) != Scope::Private)
      continue;
    size_t before = found.size();
    auto staysInRegisters = [&](Operation *user) {
      std::optional<Access> access = Access::get(user);
      if (!access)
        return false;
      if (std::optional<size_t> dim = findChoice(*access, uniformity)) {
        found.emplace_back(*access, *dim);
        return true;
      }
      return llvm::all_of(access->indices, isUnrolledAway);
    };
    if (!llvm::all_of(alloc->getUsers(), staysInRegisters))
      found.truncate(before);
  }
  for (const auto &[access, dim] : found)
    select(access, dim);
}
