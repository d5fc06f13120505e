//===- Patterns.h - Where the thread IR departs from upstream ---*- C++ -*-===//

#ifndef TILE_LIB_CONVERSION_PATTERNS_H
#define TILE_LIB_CONVERSION_PATTERNS_H

#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/PatternMatch.h"

namespace mlir::tile {

/// Where several patterns match an op, ours wins, then libdevice, then LLVM's
/// instruction, whose benefit is 1.
constexpr unsigned kLibdeviceBenefit = 2;
constexpr unsigned kOwnBenefit = 3;

/// Makes each buffer parameter a pointer that carries what is known of it.
void passBarePointers(gpu::GPUFuncOp kernel);
/// Upstream's conversion of the kernel would drop the attributes for this.
void passMapsByValue(LLVM::LLVMFuncOp kernel);

/// The address of an element, from the converted buffer and offset. Unless it
/// `isAccessed`, it may lie outside the buffer.
Value createAddress(OpBuilder &builder, Location loc, Type element, Value base,
                    Value offset, bool isAccessed);

/// Converts memrefs to bare pointers, with their allocations and accesses.
void populateMemoryPatterns(LLVMTypeConverter &converter,
                            RewritePatternSet &patterns);

/// Rewrites divisions and shifts so that no operand makes them undefined.
void guardIntegerOps(Operation *function);

/// Converts the arithmetic that upstream lacks or gives another meaning.
void populateArithmeticPatterns(const LLVMTypeConverter &converter,
                                RewritePatternSet &patterns);

/// Converts the ops that InlinePTX describes.
void populateAssemblyPatterns(const LLVMTypeConverter &converter,
                              RewritePatternSet &patterns);

/// Makes each `tile.assert` a branch to a call, once control flow is flat.
void lowerAssertions(gpu::GPUModuleOp module);

/// Rewrites a launch plan, whose kernels take bare pointers, in upstream's
/// dialects.
LogicalResult lowerHost(func::FuncOp function);

} // namespace mlir::tile

#endif // TILE_LIB_CONVERSION_PATTERNS_H
