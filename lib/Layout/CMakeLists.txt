tile_component(TileLayout NO_PCH
  SOURCES
    Candidates.cpp
    Fields.cpp
    Layout.cpp
    Mma.cpp
  LINK
    $<BUILD_INTERFACE:LLVMSupport> $<INSTALL_INTERFACE:MLIRSupport>)
