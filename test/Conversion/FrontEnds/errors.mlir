// RUN: red-opt %s --split-input-file --red-import --verify-diagnostics

func.func @custom_syntax(%x: !torch.vtensor<[4],f32>) {
  // expected-error @+1 {{found 'torch.aten.exp'; lower it with torch-mlir to linalg-on-tensors}}
  %y = torch.aten.exp %x : !torch.vtensor<[4],f32> -> !torch.vtensor<[4],f32>
  return
}

// -----

func.func @generic_syntax(%x: tensor<4xf32>) {
  // expected-error @+1 {{found 'onnx.Relu'; import the model with torch-mlir}}
  %y = "onnx.Relu"(%x) : (tensor<4xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @stray_terminator() {
  // expected-error @+1 {{found 'stablehlo.return'; lower it with red.jax.lower}}
  stablehlo.return
}

// -----

func.func @no_lowering(%x: tensor<4xf32>) -> tensor<4xf32> {
  // expected-error @+2 {{expected an op of TOSA that MLIR can lower to linalg}}
  // expected-note @+1 {{tosa.custom}}
  %y = tosa.custom %x {operator_name = "f", domain_name = "d", implementation_attrs = ""} : (tensor<4xf32>) -> tensor<4xf32>
  return %y : tensor<4xf32>
}

// -----

func.func @no_order(%x: tensor<4xi32>) -> tensor<4xi32> {
  // expected-error @+1 {{expected a comparator that compares keys}}
  %y = tm_tensor.sort dimension(0) outs(%x : tensor<4xi32>) {
  ^bb0(%a: i32, %b: i32):
    %twice = arith.addi %a, %a : i32
    %stays = arith.cmpi sle, %twice, %b : i32
    tm_tensor.yield %stays : i1
  } -> tensor<4xi32>
  return %y : tensor<4xi32>
}

// -----

func.func @axis(%x: tensor<4xi32>) -> tensor<4xi32> {
  // expected-error @+1 {{expected a dimension below the rank 1}}
  %y = tm_tensor.sort dimension(1) outs(%x : tensor<4xi32>) {
  ^bb0(%a: i32, %b: i32):
    %stays = arith.cmpi sle, %a, %b : i32
    tm_tensor.yield %stays : i1
  } -> tensor<4xi32>
  return %y : tensor<4xi32>
}

// -----

func.func @no_region(%x: tensor<4xi32>) -> tensor<4xi32> {
  // expected-error @+1 {{expected a region of the type '(i32, i32) -> i1'}}
  %y = tm_tensor.sort dimension(0) outs(%x : tensor<4xi32>) -> tensor<4xi32>
  return %y : tensor<4xi32>
}

// -----

func.func @buffers(%x: memref<4xi32>) {
  // expected-error @+1 {{expected ranked tensors, found 'memref<4xi32>'}}
  tm_tensor.sort dimension(0) outs(%x : memref<4xi32>)
  return
}

// -----

func.func @earlier_candidates(%x: tensor<9xf32>, %best: tensor<2xf32>, %at: tensor<2xi32>) -> tensor<2xf32> {
  // expected-error @+1 {{expected a top-k of one key that starts from the worst value}}
  %y:2 = tm_tensor.topk dimension(0) ins(%x : tensor<9xf32>) outs(%best, %at : tensor<2xf32>, tensor<2xi32>) {
  ^bb0(%a: f32, %b: f32):
    %wins = arith.cmpf ogt, %a, %b : f32
    tm_tensor.yield %wins : i1
  } -> tensor<2xf32>, tensor<2xi32>
  return %y#0 : tensor<2xf32>
}

// -----

func.func @too_few_indices(%x: tensor<9xf32>, %at: tensor<2x1xi32>, %updates: tensor<3xf32>) -> tensor<9xf32> {
  // expected-error @+1 {{expected indices and updates that fit its target}}
  %y = tm_tensor.scatter {dimension_map = array<i64: 0>} unique_indices(true)
      ins(%updates, %at : tensor<3xf32>, tensor<2x1xi32>) outs(%x : tensor<9xf32>) {
  ^bb0(%update: f32, %old: f32):
    tm_tensor.yield %update : f32
  } -> tensor<9xf32>
  return %y : tensor<9xf32>
}

// -----

func.func @too_few_operands(%x: tensor<4x4xf32>) -> tensor<4x4xf32> {
  // expected-error @+1 {{expected 4 to 5 operands, found 2}}
  %y = tm_tensor.attention ins(%x : tensor<4x4xf32>) outs(%x : tensor<4x4xf32>) -> tensor<4x4xf32>
  return %y : tensor<4x4xf32>
}
