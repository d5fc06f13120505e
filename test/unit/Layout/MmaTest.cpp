//===- MmaTest.cpp - The layouts that tensor cores work on ----------------===//

#include "tile/Layout/Mma.h"

#include "llvm/Support/ScopedPrinter.h"

#include <gtest/gtest.h>

using namespace mlir;
using namespace mlir::tile;

static constexpr std::array kPolicies = {
    WarpPolicy::Square, WarpPolicy::FullRow, WarpPolicy::FullCol};

/// What one warp holds, as rows and columns.
static std::pair<int64_t, int64_t> getShare(int64_t rows, int64_t columns,
                                            int64_t warps, WarpPolicy policy) {
  Layout layout = getAccumulatorLayout(rows, columns, warps, policy);
  return {8 * layout.getLocalExtent(0), 4 * layout.getLocalExtent(1)};
}

TEST(Mma, EveryShapeAndBlockHasLayouts) {
  for (WarpPolicy policy : kPolicies) {
    for (int64_t warps = 1; warps <= 32; ++warps) {
      for (int64_t rows : {1, 16, 17, 48, 128, 200}) {
        for (int64_t columns : {1, 8, 20, 64, 136}) {
          Layout sum = getAccumulatorLayout(rows, columns, warps, policy);
          Layout factor = getOperandALayout(sum, 40);
          SCOPED_TRACE(llvm::to_string(sum));
          ASSERT_FALSE(llvm::errorToBool(sum.verify()));
          ASSERT_FALSE(llvm::errorToBool(factor.verify()));
          ASSERT_TRUE(isAccumulatorLayout(sum));
          ASSERT_TRUE(sum.covers({rows, columns}));
          ASSERT_EQ(sum.getCount(Level::Warp), warps);
          ASSERT_EQ(factor.getCoverage(1), 48);
          ASSERT_EQ(factor.project({0}), sum.project({0}));
        }
      }
    }
  }
}

TEST(Mma, PoliciesShapeAWarpsShare) {
  using Share = std::pair<int64_t, int64_t>;
  EXPECT_EQ(getShare(128, 128, 4, WarpPolicy::Square), Share(64, 64));
  EXPECT_EQ(getShare(128, 256, 8, WarpPolicy::Square), Share(64, 64));
  EXPECT_EQ(getShare(128, 128, 4, WarpPolicy::FullRow), Share(32, 128));
  EXPECT_EQ(getShare(128, 128, 4, WarpPolicy::FullCol), Share(128, 32));
  // Warps that the rows have no work for go on to share the columns.
  EXPECT_EQ(getShare(32, 64, 4, WarpPolicy::FullRow), Share(16, 32));
  EXPECT_EQ(getShare(96, 64, 3, WarpPolicy::Square), Share(32, 64));
}

TEST(Mma, WholeRowsAreTheNextFactor) {
  Layout scores = getAccumulatorLayout(128, 64, 4, WarpPolicy::FullRow);
  Layout output = getAccumulatorLayout(128, 96, 4, WarpPolicy::FullRow);
  EXPECT_EQ(getOperandALayout(output, 64), scores);
}

TEST(Mma, OtherLayoutsAreNoAccumulators) {
  Layout sum = getAccumulatorLayout(16, 8, 1, WarpPolicy::Square);
  EXPECT_FALSE(isAccumulatorLayout(sum.project({1, 0})));
  EXPECT_FALSE(isAccumulatorLayout(Layout::getReplicated(1)));
  // The two halves of an instruction's rows are in different warps.
  EXPECT_FALSE(isAccumulatorLayout(
      Layout({{2, 1, 1}}, {{4, 1, 2}, {8, 0, 1}}, {{2, 0, 8}})));
}
