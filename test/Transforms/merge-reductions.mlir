// RUN: tile-opt %s --split-input-file --tile-merge-reductions | FileCheck %s

!matrix = memref<4x4194304xf32>
!rows = memref<4xf32>

// CHECK-LABEL: func.func @sum_of_exponentials
// CHECK-NOT: tile.fold
// CHECK: tile.fold logsumexp {{.*}} -> f32, f32, f32
// CHECK-NOT: tile.fold
// CHECK: return
func.func @sum_of_exponentials(%x: !matrix, %y: !rows) {
  tile.fusion (%i, %j) in (4, 4194304) {
    %element = tile.load %x[%i, %j] : !matrix
    %max = tile.fold max %element dim 1 {nan_propagate} : f32 -> f32
    %shifted = arith.subf %element, %max : f32
    %weight = math.exp %shifted : f32
    %sum = tile.fold sum %weight dim 1 : f32 -> f32
    tile.store %sum, %y[%i] : !rows
  }
  return
}

// -----

!matrix = memref<4x1024xf32>
!rows = memref<4xf32>

// CHECK-LABEL: func.func @short_rows_keep_their_passes
// CHECK: tile.fold max
// CHECK: tile.fold sum
func.func @short_rows_keep_their_passes(%x: !matrix, %y: !rows) {
  tile.fusion (%i, %j) in (4, 1024) {
    %element = tile.load %x[%i, %j] : !matrix
    %max = tile.fold max %element dim 1 {nan_propagate} : f32 -> f32
    %shifted = arith.subf %element, %max : f32
    %weight = math.exp %shifted : f32
    %sum = tile.fold sum %weight dim 1 : f32 -> f32
    tile.store %sum, %y[%i] : !rows
  }
  return
}

// -----

!matrix = memref<4x4194304xf32>
!rows = memref<4xf32>

// CHECK-LABEL: func.func @weighted_sum
// CHECK-NOT: tile.fold
// CHECK: tile.fold expsum_weighted
// CHECK-NOT: tile.fold
// CHECK: return
func.func @weighted_sum(%x: !matrix, %values: !matrix, %y: !rows) {
  tile.fusion (%i, %j) in (4, 4194304) {
    %element = tile.load %x[%i, %j] : !matrix
    %max = tile.fold max %element dim 1 {nan_propagate} : f32 -> f32
    %shifted = arith.subf %element, %max : f32
    %weight = math.exp %shifted : f32
    %value = tile.load %values[%i, %j] : !matrix
    %term = arith.mulf %weight, %value : f32
    %sum = tile.fold sum %term dim 1 : f32 -> f32
    tile.store %sum, %y[%i] : !rows
  }
  return
}

// -----

// The weights are shifted too, as an entropy's are.

!matrix = memref<4x4194304xf32>
!rows = memref<4xf32>

// CHECK-LABEL: func.func @centred_sum
// CHECK-NOT: tile.fold
// CHECK: tile.fold expsum_centred %[[X:[0-9a-z_]+]], %[[X]]
// CHECK-NOT: tile.fold
// CHECK: return
func.func @centred_sum(%x: !matrix, %y: !rows) {
  tile.fusion (%i, %j) in (4, 4194304) {
    %element = tile.load %x[%i, %j] : !matrix
    %max = tile.fold max %element dim 1 {nan_propagate} : f32 -> f32
    %shifted = arith.subf %element, %max : f32
    %weight = math.exp %shifted : f32
    %term = arith.mulf %weight, %shifted : f32
    %sum = tile.fold sum %term dim 1 : f32 -> f32
    tile.store %sum, %y[%i] : !rows
  }
  return
}

// -----

!matrix = memref<4x4194304xf32>
!rows = memref<4xf32>

// CHECK-LABEL: func.func @variance
// CHECK: %[[X:[0-9a-z_]+]] = tile.load
// CHECK: tile.fold welford %[[X]]
// CHECK-NOT: tile.fold
func.func @variance(%x: !matrix, %y: !rows) {
  tile.fusion (%i, %j) in (4, 4194304) {
    %element = tile.load %x[%i, %j] : !matrix
    %mean = tile.fold mean %element dim 1 : f32 -> f32
    %centred = arith.subf %element, %mean : f32
    %term = arith.mulf %centred, %centred : f32
    %sum = tile.fold sum %term dim 1 : f32 -> f32
    tile.store %sum, %y[%i] : !rows
  }
  return
}

// -----

// Welford's would be less exact about a centre that is no mean.

!matrix = memref<4x4194304xf32>
!rows = memref<4xf32>

// CHECK-LABEL: func.func @squares_about_a_maximum
// CHECK-NOT: welford
// CHECK: tile.fold sumsquare
func.func @squares_about_a_maximum(%x: !matrix, %y: !rows) {
  tile.fusion (%i, %j) in (4, 4194304) {
    %element = tile.load %x[%i, %j] : !matrix
    %max = tile.fold max %element dim 1 {nan_propagate} : f32 -> f32
    %shifted = arith.subf %element, %max : f32
    %sum = tile.fold sumsquare %shifted dim 1 : f32 -> f32
    tile.store %sum, %y[%i] : !rows
  }
  return
}

// -----

!matrix = memref<4x4194304xf32>
!rows = memref<4xf32>

// CHECK-LABEL: func.func @constant_factor
// CHECK: %[[X:[0-9a-z_]+]] = tile.load
// CHECK: tile.fold max %[[X]]
// CHECK: %[[SUM:[0-9a-z_]+]] = tile.fold sum %[[X]] dim 1 : f32 -> f64
// CHECK: arith.mulf %[[SUM]], %{{.*}} : f64
func.func @constant_factor(%x: !matrix, %y: !rows) {
  tile.fusion (%i, %j) in (4, 4194304) {
    %element = tile.load %x[%i, %j] : !matrix
    %max = tile.fold max %element dim 1 {nan_propagate} : f32 -> f32
    %term = arith.mulf %element, %max : f32
    %sum = tile.fold sum %term dim 1 : f32 -> f32
    tile.store %sum, %y[%i] : !rows
  }
  return
}

// -----

!matrix = memref<4x4194304xf32>
!rows = memref<4xf32>

// CHECK-LABEL: func.func @no_rule_applies
// CHECK: tile.fold max
// CHECK: %[[TERM:[0-9a-z_]+]] = math.tanh
// CHECK: tile.fold sum %[[TERM]]
func.func @no_rule_applies(%x: !matrix, %y: !rows) {
  tile.fusion (%i, %j) in (4, 4194304) {
    %element = tile.load %x[%i, %j] : !matrix
    %max = tile.fold max %element dim 1 {nan_propagate} : f32 -> f32
    %shifted = arith.subf %element, %max : f32
    %term = math.tanh %shifted : f32
    %sum = tile.fold sum %term dim 1 : f32 -> f32
    tile.store %sum, %y[%i] : !rows
  }
  return
}

// -----

// On chip, a mean need not count its elements.

// CHECK-LABEL: func.func @mean_of_short_rows
// CHECK: %[[SUM:[0-9]+]] = tile.fold sum
// CHECK: arith.divf %[[SUM]]
func.func @mean_of_short_rows(%x: memref<4x96xf32>) {
  tile.fusion (%i, %j) in (4, 96) {
    %element = tile.load %x[%i, %j] : memref<4x96xf32>
    %mean = tile.fold mean %element dim 1 : f32 -> f32
    %centred = arith.subf %element, %mean : f32
    tile.store %centred, %x[%i, %j] : memref<4x96xf32>
  }
  return
}

// -----

!short = memref<8x64xf32>

// CHECK-LABEL: func.func @one_term_differs
// CHECK-NOT: tile.fold
// CHECK: arith.cmpi ult
// CHECK-NOT: tile.fold
func.func @one_term_differs(%labels: memref<8xi64>, %y: !short) {
  tile.fusion (%i, %j) in (8, 64) {
    %label = tile.load %labels[%i] : memref<8xi64>
    %position = arith.index_cast %j : index to i64
    %is_label = arith.cmpi eq, %position, %label : i64
    %share = arith.uitofp %is_label : i1 to f32
    %total = tile.fold sum %share dim 1 : f32 -> f32
    %rest = arith.subf %total, %share : f32
    tile.store %rest, %y[%i, %j] : !short
  }
  return
}
