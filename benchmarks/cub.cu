// CUB's sums and running sums along the rows of an f32 matrix, and its sums of
// segments.
//
// As in CUB, a call with no workspace only sets `workspaceBytes`. Each function
// returns a cudaError_t.

#include <cub/device/device_reduce.cuh>
#include <cub/device/device_scan.cuh>
#include <cub/device/device_segmented_reduce.cuh>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/transform_iterator.h>

struct StartOfRow {
  int length;
  __host__ __device__ int operator()(int row) const { return row * length; }
};

struct RowOfElement {
  int length;
  __host__ __device__ int operator()(int index) const { return index / length; }
};

template <typename Function>
static auto tabulate(Function function) {
  return thrust::make_transform_iterator(thrust::make_counting_iterator(0),
                                         function);
}

extern "C" int sum(void *workspace, size_t *workspaceBytes, const float *x,
                   float *y, int rows, int length, cudaStream_t queue) {
  if (rows == 1)
    return cub::DeviceReduce::Sum(workspace, *workspaceBytes, x, y, length,
                                  queue);
  auto starts = tabulate(StartOfRow{length});
  return cub::DeviceSegmentedReduce::Sum(workspace, *workspaceBytes, x, y, rows,
                                         starts, starts + 1, queue);
}

extern "C" int cumsum(void *workspace, size_t *workspaceBytes, const float *x,
                      float *y, int rows, int length, cudaStream_t queue) {
  if (rows == 1)
    return cub::DeviceScan::InclusiveSum(workspace, *workspaceBytes, x, y,
                                         length, queue);
  return cub::DeviceScan::InclusiveSumByKey(
      workspace, *workspaceBytes, tabulate(RowOfElement{length}), x, y,
      rows * length, cuda::std::equal_to<>(), queue);
}

extern "C" int sumSegments(void *workspace, size_t *workspaceBytes,
                           const float *x, const long long *offsets, float *y,
                           int segments, cudaStream_t queue) {
  return cub::DeviceSegmentedReduce::Sum(workspace, *workspaceBytes, x, y,
                                         segments, offsets, offsets + 1, queue);
}
