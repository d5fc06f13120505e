//===- DeviceBuffer.cpp - Memory on a GPU ---------------------------------===//

#include "tile/Runtime/DeviceBuffer.h"

#include "Gpu.h"

using namespace llvm;
using namespace mlir::tile;

Expected<DeviceBuffer> DeviceBuffer::upload(ArrayRef<std::byte> bytes,
                                            int device) {
  Expected<Gpu &> gpu = Gpu::get(device);
  if (!gpu)
    return gpu.takeError();
  // The driver refuses to allocate nothing.
  if (bytes.empty())
    return DeviceBuffer(*gpu, nullptr);

  Expected<void *> address = gpu->allocate(bytes.size());
  if (!address)
    return address.takeError();
  DeviceBuffer buffer(*gpu, *address);
  if (Error error = gpu->upload(*address, bytes.data(), bytes.size()))
    return error;
  return buffer;
}

Error DeviceBuffer::download(MutableArrayRef<std::byte> bytes) const {
  if (bytes.empty())
    return Error::success();
  return address.get_deleter().gpu->download(bytes.data(), data(),
                                             bytes.size());
}

void DeviceBuffer::Free::operator()(void *address) const {
  // This fails only in a context that an earlier, reported error has spoilt.
  consumeError(gpu->free(address));
}
