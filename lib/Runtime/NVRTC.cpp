//===- NVRTC.cpp - CUDA C to a cubin, at run time -------------------------===//

#include "NVRTC.h"

#include "SharedLibrary.h"
#include "tile/Runtime/Kernel.h"
#include "llvm/ADT/ScopeExit.h"

#include <mutex>

using namespace llvm;
using namespace mlir::tile;

namespace {
/// The part of nvrtc.h that we use. A result of 0 is success.
struct NVRTC {
  using Result = int;
  using Program = void *;

  Result (*version)(int *major, int *minor);
  const char *(*getErrorString)(Result);
  Result (*createProgram)(Program *, const char *source, const char *name,
                          int numHeaders, const char *const *headers,
                          const char *const *includeNames);
  Result (*destroyProgram)(Program *);
  Result (*compileProgram)(Program, int numOptions, const char *const *options);
  Result (*getProgramLogSize)(Program, size_t *);
  Result (*getProgramLog)(Program, char *);
  Result (*getCUBINSize)(Program, size_t *);
  Result (*getCUBIN)(Program, char *);
  Result (*getPTXSize)(Program, size_t *);
  Result (*getPTX)(Program, char *);
};

/// Remembers no failure, so that a path given later still helps.
class Loader {
public:
  static Loader &get() {
    static Loader loader;
    return loader;
  }

  void prefer(StringRef path) {
    std::scoped_lock lock(mutex);
    preferred = path;
  }

  Expected<NVRTC> load();

private:
  std::mutex mutex;
  std::string preferred;
  std::optional<NVRTC> loaded;
};
} // namespace

Expected<NVRTC> Loader::load() {
  std::scoped_lock lock(mutex);
  if (loaded)
    return *loaded;

  SmallVector<std::string> paths;
  if (!preferred.empty())
    paths.push_back(preferred);
  if (const char *toolkit = std::getenv("CUDA_HOME"))
    paths.push_back(std::string(toolkit) + "/lib64/libnvrtc.so");
  paths.append({"libnvrtc.so.13", "libnvrtc.so.12",
                "/usr/local/cuda/lib64/libnvrtc.so"});
  Expected<SharedLibrary> library = SharedLibrary::open("NVRTC", paths);
  if (!library)
    return library.takeError();

  NVRTC nvrtc{};
  library->bind(nvrtc.version, "nvrtcVersion");
  library->bind(nvrtc.getErrorString, "nvrtcGetErrorString");
  library->bind(nvrtc.createProgram, "nvrtcCreateProgram");
  library->bind(nvrtc.destroyProgram, "nvrtcDestroyProgram");
  library->bind(nvrtc.compileProgram, "nvrtcCompileProgram");
  library->bind(nvrtc.getProgramLogSize, "nvrtcGetProgramLogSize");
  library->bind(nvrtc.getProgramLog, "nvrtcGetProgramLog");
  library->bind(nvrtc.getCUBINSize, "nvrtcGetCUBINSize");
  library->bind(nvrtc.getCUBIN, "nvrtcGetCUBIN");
  library->bind(nvrtc.getPTXSize, "nvrtcGetPTXSize");
  library->bind(nvrtc.getPTX, "nvrtcGetPTX");
  if (Error error = library->checkBound())
    return error;

  // NVRTC opens this by its bare name, and carries no search path of its own.
  int major = 0, minor = 0;
  nvrtc.version(&major, &minor);
  library->preloadSibling("libnvrtc-builtins.so." + Twine(major) + "." +
                          Twine(minor));
  loaded = nvrtc;
  return nvrtc;
}

void mlir::tile::setNVRTCPath(StringRef path) { Loader::get().prefer(path); }

Expected<std::string> mlir::tile::getNVRTCVersion() {
  Expected<NVRTC> nvrtc = Loader::get().load();
  if (!nvrtc)
    return nvrtc.takeError();
  int major = 0, minor = 0;
  nvrtc->version(&major, &minor);
  return (Twine(major) + "." + Twine(minor)).str();
}

static std::string getLog(const NVRTC &nvrtc, NVRTC::Program program) {
  size_t size = 0;
  if (nvrtc.getProgramLogSize(program, &size))
    return "";
  std::string log(size, '\0');
  nvrtc.getProgramLog(program, log.data());
  return StringRef(log).rtrim('\0').rtrim().str();
}

Expected<std::string> mlir::tile::compileWithNVRTC(const std::string &source,
                                                   StringRef target,
                                                   bool toPTX) {
  Expected<NVRTC> nvrtc = Loader::get().load();
  if (!nvrtc)
    return nvrtc.takeError();

  NVRTC::Program program = nullptr;
  auto fail = [&](NVRTC::Result result) {
    return make_error<CudaError>(Twine("NVRTC failed with ") +
                                 nvrtc->getErrorString(result) + "\n" +
                                 getLog(*nvrtc, program));
  };
  if (NVRTC::Result result = nvrtc->createProgram(
          &program, source.c_str(), "kernel.cu", 0, nullptr, nullptr))
    return fail(result);
  scope_exit destroy([&] { nvrtc->destroyProgram(&program); });

  std::string architecture =
      (Twine("--gpu-architecture=") + (toPTX ? "compute_" : "sm_") +
       target.split('_').second)
          .str();
  const char *options[] = {architecture.c_str(), "--std=c++17"};
  if (NVRTC::Result result =
          nvrtc->compileProgram(program, std::size(options), options))
    return fail(result);

  size_t size = 0;
  if (NVRTC::Result result =
          (toPTX ? nvrtc->getPTXSize : nvrtc->getCUBINSize)(program, &size))
    return fail(result);
  std::string image(size, '\0');
  if (NVRTC::Result result =
          (toPTX ? nvrtc->getPTX : nvrtc->getCUBIN)(program, image.data()))
    return fail(result);
  return image;
}
