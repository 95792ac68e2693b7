include_directories(${MLIR_INCLUDE_DIRS} ${PROJECT_SOURCE_DIR}/include)
file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/Dialect ${PROJECT_BINARY_DIR}/docs)

set(LLVM_TARGET_DEFINITIONS Dialect/RedBase.td)
mlir_tablegen(Dialect/RedDialect.h.inc -gen-dialect-decls)
mlir_tablegen(Dialect/RedDialect.cpp.inc -gen-dialect-defs)
mlir_tablegen(Dialect/RedEnums.h.inc -gen-enum-decls)
mlir_tablegen(Dialect/RedEnums.cpp.inc -gen-enum-defs)

set(LLVM_TARGET_DEFINITIONS Dialect/RedAttrs.td)
mlir_tablegen(Dialect/RedAttrs.h.inc -gen-attrdef-decls)
mlir_tablegen(Dialect/RedAttrs.cpp.inc -gen-attrdef-defs)

set(LLVM_TARGET_DEFINITIONS Dialect/RedInterfaces.td)
mlir_tablegen(Dialect/RedInterfaces.h.inc -gen-op-interface-decls)
mlir_tablegen(Dialect/RedInterfaces.cpp.inc -gen-op-interface-defs)

set(LLVM_TARGET_DEFINITIONS Dialect/RedOps.td)
mlir_tablegen(Dialect/RedOps.h.inc -gen-op-decls)
mlir_tablegen(Dialect/RedOps.cpp.inc -gen-op-defs)
mlir_tablegen(../../docs/ops.md -gen-dialect-doc -dialect=red)

set(LLVM_TARGET_DEFINITIONS Passes.td)
mlir_tablegen(Passes.h.inc -gen-pass-decls -name Red)
mlir_tablegen(../../docs/passes.md -gen-pass-doc)

add_public_tablegen_target(RedIncGen)
