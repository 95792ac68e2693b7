// An axis may expand into several whose extents are all dynamic.

// RUN: red-opt %s --red-to-cpu -o %t
// RUN: %run %t | FileCheck %s

func.func private @printMemrefI32(memref<*xi32>)

func.func @print_as_matrix(%x: memref<?xi32, strided<[?], offset: ?>>, %rows: index, %columns: index) {
  %matrix = memref.expand_shape %x [[0, 1]] output_shape [%rows, %columns]
    : memref<?xi32, strided<[?], offset: ?>> into memref<?x?xi32, strided<[?, ?], offset: ?>>
  %unranked = memref.cast %matrix : memref<?x?xi32, strided<[?, ?], offset: ?>> to memref<*xi32>
  call @printMemrefI32(%unranked) : (memref<*xi32>) -> ()
  return
}

memref.global "private" constant @numbers : memref<12xi32> = dense<[0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11]>

// CHECK: offset = 1 sizes = [2, 3] strides = [6, 2]
// CHECK-NEXT: [1, 3, 5]
// CHECK-NEXT: [7, 9, 11]
func.func @main() {
  %two = arith.constant 2 : index
  %three = arith.constant 3 : index
  %numbers = memref.get_global @numbers : memref<12xi32>
  %odd = memref.subview %numbers[1] [6] [2] : memref<12xi32> to memref<6xi32, strided<[2], offset: 1>>
  %x = memref.cast %odd : memref<6xi32, strided<[2], offset: 1>> to memref<?xi32, strided<[?], offset: ?>>
  call @print_as_matrix(%x, %two, %three) : (memref<?xi32, strided<[?], offset: ?>>, index, index) -> ()
  return
}
