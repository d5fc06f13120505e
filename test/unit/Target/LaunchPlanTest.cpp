//===- LaunchPlanTest.cpp - Reading and evaluating launch plans -----------===//

#include "tile/Target/LaunchPlan.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Parser/Parser.h"
#include "tile/Dialect/Dialect.h"
#include "llvm/Support/FormatVariadic.h"

#include <gmock/gmock.h>

using namespace mlir;
using namespace mlir::tile;
using testing::HasSubstr;

namespace {

class LaunchPlanTest : public testing::Test {
protected:
  LaunchPlanTest() {
    DialectRegistry registry;
    registerDialects(registry);
    context.appendDialectRegistry(registry);
    context.getDiagEngine().registerHandler(
        [this](Diagnostic &diagnostic) { errors += diagnostic.str(); });
  }

  /// The plan of the module's first function. It outlives the module.
  std::optional<LaunchPlan> read(const std::string &text) {
    auto module = parseSourceString<ModuleOp>(
        text, ParserConfig(&context, /*verifyAfterParse=*/false));
    if (!module)
      return std::nullopt;
    return LaunchPlan::read(*module->getOps<func::FuncOp>().begin());
  }

  /// The value of `op`, which reads `%a` and `%b`.
  int64_t evaluate(StringRef op, StringRef type, int64_t a, int64_t b = 0) {
    std::optional<LaunchPlan> plan = read(llvm::formatv(
        "func.func @f(%a: {0}, %b: {0}) {{ %r = {1}\n return }", type, op));
    SmallVector<int64_t> values;
    plan.value().evaluate({{a, {}, {}}, {b, {}, {}}}, values);
    return values.back();
  }

  int64_t binary(StringRef op, StringRef type, int64_t a, int64_t b) {
    return evaluate(("arith." + op + " %a, %b : " + type).str(), type, a, b);
  }

  MLIRContext context{MLIRContext::Threading::DISABLED};
  std::string errors;
};

TEST_F(LaunchPlanTest, DescribesArguments) {
  std::optional<LaunchPlan> plan = read(R"(func.func @f(
      %x: memref<?x8xui8> {tile.name = "x", tile.dims = ["rows"], tile.align = 4},
      %y: memref<3x?xbf16, strided<[?, 1]>> {tile.may_alias},
      %n: index) { return })");
  ASSERT_TRUE(plan) << errors;
  const PlanArgument &x = plan->arguments[0];
  EXPECT_EQ(x.name, "x");
  EXPECT_EQ(x.type.kind, ElementType::Kind::Unsigned);
  EXPECT_EQ(x.dims[0].name, "rows");
  EXPECT_EQ(x.dims[0].extent, PlanArgument::kDynamic);
  EXPECT_EQ(x.dims[0].stride, 8);
  EXPECT_EQ(x.alignment, 4);
  EXPECT_TRUE(x.isContiguous);

  const PlanArgument &y = plan->arguments[1];
  EXPECT_EQ(y.name, "arg1");
  EXPECT_EQ(y.type, ElementType::parse("bf16"));
  EXPECT_EQ(y.dims[0].stride, PlanArgument::kDynamic);
  EXPECT_FALSE(y.isContiguous);
  EXPECT_TRUE(y.mayAlias);

  EXPECT_FALSE(plan->arguments[2].isBuffer);
  EXPECT_EQ(plan->arguments[2].type.name, "i64");
}

TEST_F(LaunchPlanTest, ReadsGuardsAndLaunches) {
  std::optional<LaunchPlan> plan = read(R"(
    !x = memref<?x?xf32, strided<[?, 1]>>
    func.func @f(%scale: f32, %x: !x) {
      %c1 = arith.constant 1 : index
      %c64 = arith.constant 64 : index
      %bytes = arith.constant 512 : i32
      %base, %offset, %sizes:2, %strides:2 = memref.extract_strided_metadata %x
          : !x -> memref<f32>, index, index, index, index, index
      %fits = arith.cmpi sge, %c64, %sizes#1 : index
      cf.assert %fits, "too wide"
      %blocks = arith.ceildivui %sizes#0, %c64 : index
      %xs = tile.storage %x : !x to memref<?xf32>
      gpu.launch_func @kernels::@f_kernel blocks in (%blocks, %c1, %c1)
          threads in (%c64, %c1, %c1) dynamic_shared_memory_size %bytes
          args(%xs : memref<?xf32>, %strides#0 : index, %scale : f32)
      return
    })");
  ASSERT_TRUE(plan) << errors;
  SmallVector<int64_t> values;
  int64_t extents[] = {129, 65};
  int64_t strides[] = {80, 1};
  plan->evaluate({{0x3f800000, {}, {}}, {0, extents, strides}}, values);

  ASSERT_EQ(plan->guards.size(), 1U);
  EXPECT_EQ(plan->guards[0].message, "too wide");
  EXPECT_EQ(values[plan->guards[0].condition], 0);
  ASSERT_EQ(plan->launches.size(), 1U);
  const PlanLaunch &launch = plan->launches[0];
  EXPECT_EQ(launch.kernel, "f_kernel");
  EXPECT_EQ(launch.threads, 64);
  EXPECT_EQ(launch.sharedBytes, 512);
  EXPECT_EQ(values[launch.grid[0]], 3);
  EXPECT_EQ(launch.arguments[0].kind, KernelArgument::Kind::Array);
  EXPECT_EQ(launch.arguments[0].index, 1U);
  EXPECT_EQ(values[launch.arguments[1].index], 80);
  EXPECT_EQ(values[launch.arguments[2].index], 0x3f800000);
}

TEST_F(LaunchPlanTest, WrapsAtEachWidth) {
  EXPECT_EQ(binary("addi", "i8", 127, 1), -128);
  EXPECT_EQ(binary("addi", "i1", 1, 1), 0);
  EXPECT_EQ(binary("subi", "i16", 0x10000, 1), -1);
  EXPECT_EQ(binary("muli", "index", INT64_MAX, 2), -2);
  EXPECT_EQ(binary("shli", "i32", 3, 31), INT32_MIN);
  EXPECT_EQ(binary("divsi", "i64", INT64_MIN, -1), INT64_MIN);
  EXPECT_EQ(binary("remsi", "i64", INT64_MIN, -1), 0);
}

TEST_F(LaunchPlanTest, TellsSignedFromUnsigned) {
  EXPECT_EQ(binary("divsi", "i8", -7, 2), -3);
  EXPECT_EQ(binary("divui", "i8", -7, 2), 124);
  EXPECT_EQ(binary("floordivsi", "i8", -7, 2), -4);
  EXPECT_EQ(binary("ceildivsi", "i8", -7, 2), -3);
  EXPECT_EQ(binary("ceildivui", "i8", -7, 2), 125);
  EXPECT_EQ(binary("shrsi", "i8", -8, 1), -4);
  EXPECT_EQ(binary("shrui", "i8", -8, 1), 124);
  EXPECT_EQ(binary("maxsi", "i32", -1, 1), 1);
  EXPECT_EQ(binary("maxui", "i32", -1, 1), -1);
  EXPECT_EQ(binary("cmpi sgt,", "i32", -1, 1), 0);
  EXPECT_EQ(binary("cmpi ugt,", "i32", -1, 1), 1);
  EXPECT_EQ(evaluate("arith.extsi %a : i1 to i32", "i1", 1), -1);
  EXPECT_EQ(evaluate("arith.extui %a : i8 to i32", "i8", -1), 255);
}

TEST_F(LaunchPlanTest, GivesZeroForUndefinedResults) {
  for (StringRef op : {"divsi", "divui", "remsi", "remui", "ceildivsi",
                       "ceildivui", "floordivsi"})
    EXPECT_EQ(binary(op, "i32", 7, 0), 0) << op.str();
  for (StringRef op : {"shli", "shrsi", "shrui"})
    EXPECT_EQ(binary(op, "i32", -7, 32), 0) << op.str();
}

TEST_F(LaunchPlanTest, RefusesWhatNoCallCouldPass) {
  EXPECT_FALSE(read("func.func @f(%x: f16) { return }"));
  EXPECT_THAT(errors, HasSubstr("argument 'arg0' has type 'f16'"));
  EXPECT_FALSE(read("func.func @f(%x: memref<4xi3>) { return }"));
  EXPECT_THAT(errors, HasSubstr("integers of 8 to 64 bits"));
  EXPECT_FALSE(read("func.func @f(%x: memref<4xf32, affine_map<(i) -> (i mod "
                    "3)>>) { return }"));
  EXPECT_THAT(errors, HasSubstr("expected a strided layout"));
}

TEST_F(LaunchPlanTest, RefusesWhatIsNotAPlan) {
  EXPECT_FALSE(
      read("func.func @f() { %r = memref.alloc() : memref<f32> return }"));
  EXPECT_THAT(errors,
              HasSubstr("'memref.alloc' op cannot be part of a launch"));
  EXPECT_FALSE(read(R"(func.func @f(%x: memref<?xf32>, %dim: index) {
      %r = memref.dim %x, %dim : memref<?xf32>
      return })"));
  EXPECT_THAT(errors, HasSubstr("expects a constant dimension below 1"));
  EXPECT_FALSE(read("func.func private @f()"));
  EXPECT_THAT(errors, HasSubstr("has one block and returns nothing"));
}

} // namespace
