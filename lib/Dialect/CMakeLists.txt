tile_component(TileDialect
  SOURCES
    Annotations.cpp
    Architecture.cpp
    AtomicMerge.cpp
    Buffers.cpp
    ControlOps.cpp
    Dialect.cpp
    FoldKinds.cpp
    GemmOps.cpp
    Kinds.cpp
    MemoryOps.cpp
    Merge.cpp
    ReduceOps.cpp
    Reducer.cpp
    Reduction.cpp
    Scalars.cpp
    StatisticKinds.cpp
    Syntax.cpp
    ThreadArithmetic.cpp
    ThreadOps.cpp
    Types.cpp
    Uniformity.cpp
    UserReducer.cpp
  LINK
    TileLayout
    MLIRArithDialect MLIRControlFlowDialect MLIRFuncDialect MLIRGPUDialect
    MLIRMathDialect MLIRMemRefDialect MLIRSCFDialect MLIRVectorDialect)
