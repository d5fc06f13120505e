//===- SharedLibraryTest.cpp - A driver or an NVRTC that is not there -----===//

#include "Runtime/SharedLibrary.h"
#include "TestSupport.h"

using namespace mlir::tile;
using testing::HasSubstr;
using testing::StartsWith;

namespace {

TEST(SharedLibraryTest, NamesEachPathThatFailed) {
  llvm::Error error =
      SharedLibrary::open("NVRTC", {"libabsent.so.1", "libabsent.so.2"})
          .takeError();
  EXPECT_THAT(getMessage<CudaError>(std::move(error)),
              AllOf(StartsWith("cannot load NVRTC:\n  libabsent.so.1: "),
                    HasSubstr("\n  libabsent.so.2: ")));
}

TEST(SharedLibraryTest, NamesWhatAnOldOneLacks) {
  SharedLibrary library = llvm::cantFail(SharedLibrary::open(
      "the CUDA driver", {"libabsent.so.1", "libcuda.so.1"}));
  void (*function)() = nullptr;
  library.bind(function, "cuInit");
  EXPECT_EQ(toString(library.checkBound()), "");
  library.bind(function, "cuAbsent");
  EXPECT_EQ(getMessage<CudaError>(library.checkBound()),
            "the CUDA driver is too old: it has no cuAbsent");
}

} // namespace
