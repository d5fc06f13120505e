//===- DriverTest.cpp - GPU launches, on a mock driver --------------------===//

#include "MockCuda.h"
#include "TestSupport.h"
#include "tile/Runtime/DeviceBuffer.h"

#include <bit>
#include <cmath>
#include <thread>

using namespace mlir::tile;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

namespace {

class DriverTest : public ScaleTest {
protected:
  DriverTest() {
    x.device = y.device = 0;
    cuda = {};
    cuda.parameterBytes = {8, 8, 8, 8, 8, 4, 4};
    mock::getContextStack().clear();
  }

  mock::State &cuda = mock::getState();
};

TEST_F(DriverTest, LaunchesThePlanOnTheCallersStream) {
  std::array<int64_t, 2> padded{4, 1};
  y.strides = padded;
  mock::Stream stream{1};
  options.stream = &stream;
  ASSERT_EQ(toString(run()), "");

  ASSERT_EQ(cuda.launches.size(), 1U);
  const mock::Launch &launch = cuda.launches.front();
  EXPECT_THAT(launch.image, HasSubstr(".entry " + launch.kernel + "("));
  EXPECT_THAT(launch.grid, ElementsAre(2, 1, 1));
  EXPECT_THAT(launch.block, ElementsAre(32, 1, 1));
  EXPECT_EQ(launch.stream, options.stream);
  EXPECT_THAT(launch.arguments,
              ElementsAre(std::bit_cast<uint64_t>(x.data),
                          std::bit_cast<uint64_t>(y.data), 3, 3, 4,
                          std::bit_cast<uint32_t>(2.0F), UINT32_MAX));
}

TEST_F(DriverTest, CompilesForEachDeviceAndKeepsTheCallersContext) {
  ASSERT_EQ(toString(run()), "");
  EXPECT_THAT(mock::getContextStack(), IsEmpty());

  mock::getContextStack() = {0};
  x.device = y.device = 1;
  ASSERT_EQ(toString(run()), "");
  EXPECT_THAT(mock::getContextStack(), ElementsAre(0));
  EXPECT_THAT(cuda.launches.at(0).image, HasSubstr(".target sm_90"));
  EXPECT_THAT(cuda.launches.at(1).image, HasSubstr(".target sm_80"));
}

TEST_F(DriverTest, DefaultsToTheGpuInUse) {
  EXPECT_EQ(kernel->getArch(), "sm_90");
  mock::getContextStack() = {1};
  compile();
  EXPECT_EQ(kernel->getArch(), "sm_80");
}

TEST(DriverDeathTest, HostArraysDoNotStartTheDriver) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  auto runOnHost = [] {
    auto kernel = llvm::cantFail(
        Kernel::compile("func.func @f(%x: memref<1xf32>) { return }"));
    alignas(16) float element = 0;
    llvm::cantFail(kernel->run({Array{&element, kF32, {1}, {}}}));
    llvm::cantFail(kernel->emit(Artifact::CUDA));
    std::exit(mock::getState().inits);
  };
  EXPECT_EXIT(runOnHost(), testing::ExitedWithCode(0), "");
}

TEST_F(DriverTest, LaunchesInTheCallersContext) {
  mock::getContextStack() = {mock::kGreenContext};
  ASSERT_EQ(toString(run()), "");
  EXPECT_EQ(cuda.launches.back().context, mock::kGreenContext);

  x.device = y.device = 1;
  ASSERT_EQ(toString(run()), "");
  EXPECT_EQ(cuda.launches.back().context, 1);

  mock::getContextStack() = {0};
  x.device = y.device = 0;
  ASSERT_EQ(toString(run()), "");
  EXPECT_EQ(cuda.launches.back().context, 0);

  mock::Stream stream{.id = 1, .context = mock::kGreenContext};
  options.stream = &stream;
  ASSERT_EQ(toString(run()), "");
  EXPECT_EQ(cuda.launches.back().context, mock::kGreenContext);
  EXPECT_THAT(mock::getContextStack(), ElementsAre(0));
}

TEST_F(DriverTest, TakesTheLargestClusterThatTheContextAllows) {
  kernel = llvm::cantFail(Kernel::compile(R"(
    func.func @total(%x: memref<65536xf32>, %y: memref<1xf32>) {
      %c1 = arith.constant 1 : index
      tile.launch blocks(%block) in (%c1) threads(128) cluster(16) {
        tile.reduce sum %x into %y : memref<65536xf32>, memref<1xf32>
      }
      return
    })"));
  cuda.parameterBytes = {8, 8};
  for (auto [context, size] : {std::pair{0, 16U}, {mock::kGreenContext, 8U}}) {
    mock::getContextStack() = {context};
    ASSERT_EQ(
        toString(kernel->run(
            {Array{std::bit_cast<void *>(1UL << 32), kF32, {65536}, {}, 0},
             Array{output.data(), kF32, {1}, {}, 0}})),
        "");
    EXPECT_EQ(cuda.launches.back().clusterSize, size);
    EXPECT_EQ(cuda.launches.back().grid[0], size);
  }
}

TEST_F(DriverTest, AnUnlistedGpuRunsTheNearestOlderPtx) {
  x.device = y.device = mock::kUnlistedDevice;
  ASSERT_EQ(toString(run()), "");
  EXPECT_THAT(cuda.launches.at(0).image, HasSubstr(".target sm_87"));
}

TEST_F(DriverTest, UnloadsWhatNoKernelAndNoGraphUses) {
  auto rename = [&](int number) {
    std::string name = "@scale_kernel" + std::to_string(number);
    compile({{"@scale_kernel(", name + "("}, {"@scale_kernel ", name + " "}});
  };
  ASSERT_EQ(toString(run()), "");
  std::unique_ptr<Kernel> kept = std::move(kernel);
  mock::Graph graph{1};
  mock::Stream captured{1, &graph};
  for (int count = 0; count < 70; ++count) {
    rename(count + 1);
    options.stream = count == 0 ? &captured : nullptr;
    ASSERT_EQ(toString(run()), "");
  }
  EXPECT_GT(cuda.unloads, 0);
  EXPECT_LE(cuda.loads - cuda.unloads, 64);
  EXPECT_EQ(toString(kept->run({x, y, factor, shift})), "");

  int loads = cuda.loads;
  rename(1);
  ASSERT_EQ(toString(run()), "");
  EXPECT_EQ(cuda.loads, loads);
}

TEST_F(DriverTest, PresetsAnOutputBeforeItsLaunch) {
  kernel = llvm::cantFail(Kernel::compile(R"(
    func.func @peak(%x: memref<2x4xf32>, %y: memref<2xf64>) {
      tile.reduce max %x into %y {clear = false} : memref<2x4xf32>, memref<2xf64>
      return
    })"));
  ASSERT_EQ(toString(kernel->declareOutputs(1)), "");
  cuda.parameterBytes = {};
  alignas(16) std::array<double, 3> peaks = {1, 2, 3};
  ASSERT_EQ(toString(kernel->run(
                {Array{input.data(), kF32, {2, 4}, {}, 0},
                 Array{peaks.data(), *ElementType::parse("f64"), {2}, {}, 0}})),
            "");
  EXPECT_THAT(peaks, ElementsAre(-INFINITY, -INFINITY, 3));
}

TEST_F(DriverTest, CopiesAnInputThatAnOutputOverlapsOrRefusesIt) {
  auto shift = [&](const std::string &open, const std::string &close) {
    kernel = llvm::cantFail(Kernel::compile(R"(
      func.func @shift(%x: memref<2xf32>, %y: memref<2xf32>) {
        %c0 = arith.constant 0 : index
        %c1 = arith.constant 1 : index
        %c2 = arith.constant 2 : index
        tile.launch blocks(%i) in (%c2) threads(32) { )" +
                                            open + R"(
          %element = tile.load %x[%i] : memref<2xf32>
          tile.store %element, %y[%i] : memref<2xf32> )" +
                                            close + R"(
        }
        return
      })"));
    return kernel->run({Array{&input[1], kF32, {2}, {}, 0},
                        Array{&input[2], kF32, {2}, {}, 0}});
  };
  cuda.parameterBytes = {8, 8};
  ASSERT_EQ(toString(shift("", "")), "");
  auto *copy = std::bit_cast<float *>(cuda.launches.at(0).arguments[0]);
  EXPECT_NE(copy, &input[1]);
  EXPECT_THAT(std::vector(copy, copy + 2), ElementsAre(2, 3));

  EXPECT_THAT(getMessage<ArgumentValueError>(
                  shift("scf.for %trip = %c0 to %c2 step %c1 {", "}")),
              HasSubstr("pass a copy of 'x'"));
  EXPECT_EQ(cuda.launches.size(), 1U);
}

TEST_F(DriverTest, CodeForOneArchitectureRunsOnlyOnLaterOnes) {
  compileOptions.arch = "sm_86";
  compile();
  ASSERT_EQ(toString(run()), "");
  EXPECT_THAT(cuda.launches.at(0).image, HasSubstr(".target sm_86"));
  x.device = y.device = 1;
  EXPECT_EQ(getValueError(),
            "'scale' is compiled for sm_86, but GPU 1 is sm_80");
}

TEST_F(DriverTest, TheFirstCallCanBeCaptured) {
  compile({{"arith.addf", "arith.mulf"}});
  cuda.isCapturing = true;
  EXPECT_EQ(toString(run()), "");
  EXPECT_EQ(cuda.loads, 1);
  EXPECT_EQ(mock::getCaptureMode(), 0);
}

TEST_F(DriverTest, LoadsOnceForManyThreads) {
  compile({{"arith.addf", "arith.subf"}});
  std::array<std::thread, 8> threads;
  for (std::thread &thread : threads)
    thread = std::thread([&] {
      for (int call = 0; call < 50; ++call)
        EXPECT_EQ(toString(run()), "");
    });
  for (std::thread &thread : threads)
    thread.join();
  EXPECT_EQ(cuda.loads, 1);
  EXPECT_EQ(cuda.launches.size(), 400U);
}

TEST_F(DriverTest, OptsInToLargeSharedMemory) {
  compile({{"tile.shared_bytes = 0", "tile.shared_bytes = 65536"},
           {"constant 0 : i32", "constant 65536 : i32"}});
  ASSERT_EQ(toString(run()), "");
  EXPECT_EQ(cuda.launches.at(0).sharedBytes, 65536U);
}

TEST_F(DriverTest, LaunchesNoEmptyOrOversizedGrid) {
  shape = {0, 3};
  EXPECT_EQ(toString(run()), "");
  shape = {int64_t{1} << 31, 0};
  EXPECT_THAT(getValueError(), HasSubstr("2147483648"));
  EXPECT_THAT(cuda.launches, IsEmpty());
}

TEST_F(DriverTest, NamesFailuresAndRecovers) {
  compile({{"arith.addf", "arith.divf"}});
  cuda.failLoads = cuda.failLaunches = true;
  EXPECT_EQ(getMessage<CudaError>(run()),
            "loading the kernel failed with CUDA error 218\nptxas fatal: no");
  cuda.failLoads = false;
  EXPECT_THAT(getMessage<CudaError>(run()),
              HasSubstr("launching the kernel failed with "
                        "CUDA_ERROR_LAUNCH_FAILED"));
  EXPECT_THAT(mock::getContextStack(), IsEmpty());
  cuda.failLaunches = false;
  EXPECT_EQ(toString(run()), "");

  x.device = y.device = 2;
  EXPECT_THAT(getMessage<CudaError>(run()),
              HasSubstr("opening GPU 2 failed with CUDA_ERROR_INVALID_DEVICE"));
}

TEST_F(DriverTest, CompilesCudaCToACubin) {
  options.backend = Backend::CUDA;
  std::string message = toString(run());
  if (message.starts_with("cannot load NVRTC"))
    GTEST_SKIP() << message;
  ASSERT_EQ(message, "");
  EXPECT_THAT(cuda.launches.at(0).image, testing::StartsWith("\177ELF"));
}

TEST_F(DriverTest, DeviceBuffersCopyBothWaysAndAreFreed) {
  std::array<std::byte, 2> sent{std::byte{1}, std::byte{2}}, received{};
  {
    DeviceBuffer buffer = llvm::cantFail(DeviceBuffer::upload(sent, 1));
    EXPECT_EQ(cuda.liveAllocations, 1);
    EXPECT_EQ(toString(buffer.download(received)), "");
  }
  EXPECT_EQ(received, sent);
  EXPECT_EQ(cuda.liveAllocations, 0);
  EXPECT_EQ(toString(DeviceBuffer::upload({}, 1).takeError()), "");
}

} // namespace
