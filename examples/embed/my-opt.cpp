//===- my-opt.cpp - An opt tool with Tilefold's passes --------------------===//

#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "tile/Conversion/Pipeline.h"
#include "tile/Dialect/Dialect.h"

int main(int argc, char **argv) {
  mlir::DialectRegistry registry;
  mlir::tile::registerDialects(registry);
  mlir::tile::registerLinalgDialects(registry);
  mlir::tile::registerTransforms();
  mlir::tile::registerConversions();
  return mlir::asMainReturnCode(
      mlir::MlirOptMain(argc, argv, "My compiler\n", registry));
}
