//===- SharedLibrary.h - Libraries loaded at first use ----------*- C++ -*-===//

#ifndef TILE_LIB_RUNTIME_SHAREDLIBRARY_H
#define TILE_LIB_RUNTIME_SHAREDLIBRARY_H

#include "tile/Runtime/Errors.h"
#include "llvm/ADT/ArrayRef.h"

#include <array>
#include <climits>
#include <dlfcn.h>
#include <optional>

namespace mlir::tile {

/// A library that stays loaded. Unlike llvm::sys::DynamicLibrary, it keeps its
/// symbols out of the global scope, where they could displace those of another
/// CUDA version in the process.
class SharedLibrary {
public:
  /// Opens the first of `paths` that loads. `title` names it in errors.
  static llvm::Expected<SharedLibrary> open(llvm::StringRef title,
                                            llvm::ArrayRef<std::string> paths) {
    std::string causes;
    for (const std::string &path : paths) {
      if (void *handle = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL))
        return SharedLibrary(title, handle);
      causes += std::string("\n  ") + dlerror();
    }
    return llvm::make_error<CudaError>("cannot load " + title + ":" + causes);
  }

  /// The library, if the process has loaded it already.
  static std::optional<SharedLibrary> findLoaded(const char *name) {
    void *handle = dlopen(name, RTLD_NOW | RTLD_LOCAL | RTLD_NOLOAD);
    return handle ? std::optional(SharedLibrary(name, handle)) : std::nullopt;
  }

  /// Loads `name` from this library's folder, if it is there, so that this
  /// library finds it even where the loader does not look.
  void preloadSibling(const llvm::Twine &name) const {
    std::array<char, PATH_MAX> folder{};
    if (dlinfo(handle, RTLD_DI_ORIGIN, folder.data()) == 0)
      dlopen((folder.data() + ("/" + name)).str().c_str(),
             RTLD_NOW | RTLD_LOCAL);
  }

  /// Null if there is no such function.
  template <typename Function>
  Function *find(const char *symbol) const {
    return reinterpret_cast<Function *>(dlsym(handle, symbol));
  }

  template <typename Function>
  void bind(Function *&function, const char *symbol) {
    function = find<Function>(symbol);
    if (!function)
      missing = symbol;
  }

  /// Fails if any `bind` did.
  llvm::Error checkBound() const {
    if (!missing)
      return llvm::Error::success();
    return llvm::make_error<CudaError>(title + " is too old: it has no " +
                                       missing);
  }

private:
  SharedLibrary(llvm::StringRef title, void *handle)
      : title(title), handle(handle) {}

  llvm::StringRef title;
  void *handle;
  const char *missing = nullptr;
};

} // namespace mlir::tile

#endif // TILE_LIB_RUNTIME_SHAREDLIBRARY_H
