tile_component(TileLayout NO_PCH
  SOURCES
    Candidates.cpp
    Fields.cpp
    Layout.cpp
    Mma.cpp
    Pairwise.cpp
  LINK
    $<BUILD_INTERFACE:LLVMSupport> $<INSTALL_INTERFACE:MLIRSupport>)
