//===- SpecializerTest.cpp - Which variant a call gets --------------------===//

#include "Runtime/Specializer.h"
#include "Runtime/Source.h"
#include "TestSupport.h"

using namespace mlir;
using namespace mlir::tile;

namespace {

class SpecializerTest : public testing::Test {
protected:
  /// An f32 array that starts `offset` elements into the test's memory.
  Array at(size_t offset, ArrayRef<int64_t> shape,
           ArrayRef<int64_t> strides = {}) {
    return {&memory.at(offset), kF32, shape, strides};
  }

  /// The attributes that a call adds to each argument, or its error.
  static std::string specialize(const std::string &declarations,
                                ArrayRef<tile::Argument> arguments) {
    std::unique_ptr<Source> source = llvm::cantFail(
        Source::parse("func.func @f(" + declarations + ") { return }", "", ""));
    func::FuncOp function = source->getFunction();
    Signature signature("f", *readArguments(function));
    Specializer specializer(function, signature.getParameters(), false);

    Call call;
    Specialization specialization;
    if (llvm::Error error = signature.bind(arguments, std::nullopt, call))
      return toString(std::move(error));
    if (llvm::Error error = specializer.observe(call, specialization))
      return toString(std::move(error));
    function.removeArgAttrsAttr();
    specializer.apply(specialization, function);
    ArrayAttr added = function.getArgAttrsAttr();
    return added ? llvm::formatv("{0}", added).str() : "nothing";
  }

  alignas(16) std::array<float, 128> memory{};
};

TEST_F(SpecializerTest, ObservesAlignment) {
  EXPECT_EQ(specialize("%x: memref<4xf32>", {at(4, {4})}), "nothing");
  EXPECT_EQ(specialize("%x: memref<4xf32>", {at(2, {4})}),
            "[{tile.align = 8 : i64}]");
  EXPECT_EQ(specialize("%x: memref<4xf32>", {at(3, {4})}),
            "[{tile.align = 4 : i64}]");
}

TEST_F(SpecializerTest, ObservesWholeAccessesInRows) {
  std::string x = "%x: memref<?x?xf32, strided<[?, 1]>>";
  EXPECT_EQ(specialize(x, {at(0, {4, 6}, {6, 1})}), "nothing");
  EXPECT_EQ(specialize(x, {at(0, {4, 6}, {8, 1})}),
            "[{tile.stride_multiples = array<i64: 4, 1>}]");
  EXPECT_EQ(specialize(x, {at(0, {4, 8}, {9, 1})}),
            "[{tile.extent_multiples = array<i64: 1, 4>}]");
}

TEST_F(SpecializerTest, ObservesNarrowerVectorsInALargeArray) {
  std::string x = "%x: memref<?x?xf32>";
  EXPECT_EQ(specialize(x, {at(0, {1 << 20, 6})}),
            "[{tile.extent_multiples = array<i64: 1, 2>}]");
  EXPECT_EQ(specialize(x, {at(0, {1 << 20, 7})}), "nothing");
}

TEST_F(SpecializerTest, FollowsTheDimensionWithStrideOne) {
  EXPECT_EQ(specialize("%x: memref<?x?xf32, strided<[1, ?]>>",
                       {at(0, {8, 3}, {1, 9})}),
            "[{tile.extent_multiples = array<i64: 4, 1>}]");
  EXPECT_EQ(specialize("%x: memref<?x?xf32, strided<[?, ?]>>",
                       {at(0, {4, 4}, {16, 4})}),
            "nothing");
}

TEST_F(SpecializerTest, IgnoresTheRowCount) {
  std::string rows = R"(%x: memref<?x2xf32> {tile.dims = ["rows"]},
                        %y: memref<?xf32> {tile.dims = ["rows"]},
                        %z: memref<?x1xf32> {tile.dims = ["rows"]})";
  for (int64_t count : {0, 1, 3, 4, 16})
    EXPECT_EQ(specialize(rows, {at(0, {count, 2}), at(64, {count}),
                                at(96, {count, 1})}),
              "nothing");
}

TEST_F(SpecializerTest, ObservesOverlapWithAWrittenArray) {
  std::string three = "%a: memref<8xf32> {tile.readonly}, "
                      "%b: memref<8xf32> {tile.readonly}, %c: memref<8xf32>";
  EXPECT_EQ(specialize(three, {at(0, {8}), at(0, {8}), at(8, {8})}), "nothing");
  EXPECT_EQ(specialize(three, {at(0, {8}), at(4, {8}), at(8, {8})}),
            "[{}, {tile.may_alias}, {tile.may_alias}]");
}

TEST_F(SpecializerTest, ChecksWhatIsDeclared) {
  std::string x = "%x: memref<?x?xf32, strided<[?, 1]>> {tile.align = 8, "
                  "tile.extent_multiples = array<i64: 1, 3>, "
                  "tile.stride_multiples = array<i64: 2, 1>}";
  EXPECT_EQ(specialize(x, {at(2, {2, 12}, {16, 1})}), "nothing");
  EXPECT_THAT(specialize(x, {at(1, {2, 3}, {4, 1})}),
              testing::HasSubstr("expected an address aligned to 8 bytes"));
  EXPECT_EQ(specialize(x, {at(0, {2, 4}, {4, 1})}),
            "argument 'x': expected the extent of dimension 1 to be a multiple "
            "of 3, found 4");
  EXPECT_EQ(specialize(x, {at(0, {2, 3}, {3, 1})}),
            "argument 'x': expected the stride of dimension 0 to be a multiple "
            "of 2, found 3");
}

TEST_F(SpecializerTest, ChecksStaticShapesAndDenseLayouts) {
  EXPECT_EQ(specialize("%x: memref<?x4xf32>", {at(0, {2, 3})}),
            "argument 'x': expected shape (?, 4), found (2, 3)");
  EXPECT_EQ(specialize("%x: memref<?x4xf32>", {at(0, {2, 4}, {1, 2})}),
            "argument 'x': expected a contiguous array, with strides (4, 1), "
            "found (1, 2)");
}

} // namespace
