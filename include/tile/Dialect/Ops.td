//===- Ops.td - Operations of the tile dialect -------------*- tablegen -*-===//

include "tile/Dialect/ControlOps.td"
include "tile/Dialect/FusionOps.td"
include "tile/Dialect/GemmOps.td"
include "tile/Dialect/HostOps.td"
include "tile/Dialect/MemoryOps.td"
include "tile/Dialect/ReduceOps.td"
include "tile/Dialect/SegmentOps.td"
include "tile/Dialect/SelectOps.td"
include "tile/Dialect/TensorCopyOps.td"
include "tile/Dialect/ThreadOps.td"
include "tile/Dialect/WarpgroupOps.td"
