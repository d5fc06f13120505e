tile_unit_test(AnalysisTests
  SOURCES
    IndexFactsTest.cpp
    ReductionBufferAnalysisTest.cpp
  LINK
    TileAnalysis MLIRParser)
