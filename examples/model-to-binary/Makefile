# From model.mlir to a program that uses no heap. docs/shipping.md explains each step.

LLVM_BIN ?= /usr/lib/llvm-22/bin
TENBUF_FLAGS ?= --workspace
CFLAGS ?= -O2 -Wall -Wextra
TRIPLE ?= $(shell $(CC) -dumpmachine)

LOWERING = --convert-bufferization-to-memref --convert-linalg-to-loops --scf-forall-to-for \
  --lower-vector-mask --convert-vector-to-scf=full-unroll --expand-strided-metadata \
  --affine-expand-index-ops --lower-affine --convert-scf-to-cf --convert-complex-to-standard \
  --convert-vector-to-llvm --arith-expand --convert-math-to-llvm --convert-math-to-libm \
  --convert-to-llvm --reconcile-unrealized-casts

classify: main.c model.h model.o
	$(CC) $(CFLAGS) main.c model.o -lm -o $@

# One run writes both files.
%.buffers.mlir %.h: %.mlir
	tenbuf bufferize $< $(TENBUF_FLAGS) --header $*.h -o $*.buffers.mlir

model.o: model.buffers.mlir
	$(LLVM_BIN)/mlir-opt $< $(LOWERING) -o model.llvm.mlir
	$(LLVM_BIN)/mlir-translate --mlir-to-llvmir model.llvm.mlir -o model.ll
	$(LLVM_BIN)/opt -O2 -mtriple=$(TRIPLE) model.ll -o model.bc
	$(LLVM_BIN)/llc -O2 -filetype=obj -relocation-model=pic model.bc -o $@

clean:
	rm -f classify model.h model.buffers.mlir model.llvm.mlir model.ll model.bc model.o

.PHONY: clean
