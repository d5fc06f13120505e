//===- Interfaces.h - What an op declares about itself ----------*- C++ -*-===//

#ifndef TILE_DIALECT_INTERFACES_H
#define TILE_DIALECT_INTERFACES_H

#include "mlir/IR/OpDefinition.h"

namespace mlir::tile {

struct LayoutConstraint;

/// The op keeps its meaning when the blocks of a cluster act as one. An op with
/// effects that lacks this makes one block do the cluster's work.
template <typename Op>
struct ClusterSafe : OpTrait::TraitBase<Op, ClusterSafe> {};

/// The op starts a reduction or a scan, which `Reduction` can read.
template <typename Op>
struct ReductionRoot : OpTrait::TraitBase<Op, ReductionRoot> {};

/// The op may also stand outside a launch, on global buffers.
template <typename Op>
struct TakesWholeTensors : OpTrait::TraitBase<Op, TakesWholeTensors> {};

/// The results may differ by thread, even if the operands do not.
template <typename Op>
struct VariesByThread : OpTrait::TraitBase<Op, VariesByThread> {};

/// The op may stand in a kernel of the thread IR.
template <typename Op>
struct ThreadLevel : OpTrait::TraitBase<Op, ThreadLevel> {};

/// The op is valid only in a kernel that is launched as clusters.
template <typename Op>
struct NeedsCluster : OpTrait::TraitBase<Op, NeedsCluster> {};

/// The op may make others' writes visible to its thread.
template <typename Op>
struct MayAcquire : OpTrait::TraitBase<Op, MayAcquire> {};

/// The op may make its thread's earlier writes visible to others.
template <typename Op>
struct MayRelease : OpTrait::TraitBase<Op, MayRelease> {};

} // namespace mlir::tile

#include "tile/Dialect/Interfaces.h.inc"

#endif // TILE_DIALECT_INTERFACES_H
