# Lowers a function with stock MLIR tools and Tilefold's plugin, and links it with a C++ caller:
#
#   make -C examples/upstream PREFIX=~/tilefold ARCH=sm_90
#   examples/upstream/unit_vector

PREFIX ?= $(HOME)/tilefold
ARCH ?= sm_90
PLUGIN = $(PREFIX)/lib/TilefoldPlugin.so

unit_vector: main.cu runtime.cu unit_vector.o
	nvcc $^ -lcuda -o $@

%.o: %.ll
	llc --filetype=obj --relocation-model=pic $< -o $@

%.ll: %.llvm.mlir
	mlir-translate --mlir-to-llvmir $< -o $@

%.llvm.mlir: %.nvvm.mlir
	mlir-opt --gpu-lower-to-nvvm-pipeline="cubin-chip=$(ARCH) cubin-features=+ptx80 cubin-format=isa" $< -o $@

%.nvvm.mlir: %.mlir
	mlir-opt --load-dialect-plugin=$(PLUGIN) --load-pass-plugin=$(PLUGIN) $< -o $@ \
	  --pass-pipeline="builtin.module(tile-to-nvvm{arch=$(ARCH)})"
