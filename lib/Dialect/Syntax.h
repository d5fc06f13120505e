//===- Syntax.h - Custom parts of the ops' assembly formats -----*- C++ -*-===//

#ifndef TILE_LIB_DIALECT_SYNTAX_H
#define TILE_LIB_DIALECT_SYNTAX_H

#include "mlir/IR/OpImplementation.h"

namespace mlir::tile {

/// `sum` or `@symbol`.
ParseResult parseReducer(OpAsmParser &parser, Attribute &reducer);
void printReducer(OpAsmPrinter &printer, Operation *op, Attribute reducer);

/// `dim 1`, `dim [0, 2]` or nothing.
ParseResult parseDims(OpAsmParser &parser, DenseI64ArrayAttr &dims);
void printDims(OpAsmPrinter &printer, Operation *op, DenseI64ArrayAttr dims);

/// One list: the types of the sources, then those of the destinations.
ParseResult parseBufferTypes(OpAsmParser &parser,
                             ArrayRef<OpAsmParser::UnresolvedOperand> sources,
                             SmallVectorImpl<Type> &sourceTypes,
                             SmallVectorImpl<Type> &destTypes);
void printBufferTypes(OpAsmPrinter &printer, Operation *op,
                      OperandRange sources, TypeRange sourceTypes,
                      TypeRange destTypes);

ParseResult parseShape(OpAsmParser &parser, DenseI64ArrayAttr &shape);
void printShape(OpAsmPrinter &printer, Operation *, DenseI64ArrayAttr shape);

ParseResult parseKeyword(OpAsmParser &parser, StringAttr &keyword);
void printKeyword(OpAsmPrinter &printer, Operation *, StringAttr keyword);

/// An element type for each of `values`, and then the buffers' types.
ParseResult parseAccumulatedTypes(
    OpAsmParser &parser, ArrayRef<OpAsmParser::UnresolvedOperand> values,
    ArrayAttr &elementTypes, SmallVectorImpl<Type> &valueTypes,
    SmallVectorImpl<Type> &bufferTypes);
void printAccumulatedTypes(OpAsmPrinter &printer, Operation *, OperandRange,
                           ArrayAttr elementTypes, TypeRange,
                           TypeRange bufferTypes);

/// One element type, for an operand and a result.
ParseResult parseElementType(OpAsmParser &parser, TypeAttr &element,
                             Type &operand, Type &result);
void printElementType(OpAsmPrinter &printer, Operation *, TypeAttr element,
                      Type, Type);

/// A region whose values nothing before it has named.
ParseResult parseBody(OpAsmParser &parser, Region &body);
void printBody(OpAsmPrinter &printer, Operation *, Region &body);

/// The same, with a terminator that may be left out.
ParseResult parseStepBody(OpAsmParser &parser, Region &body);
void printStepBody(OpAsmPrinter &printer, Operation *, Region &body);

} // namespace mlir::tile

#endif // TILE_LIB_DIALECT_SYNTAX_H
