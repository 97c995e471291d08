func.func @constants() {
  %0 = arith.constant -3 : index
  %1 = arith.constant {note = "kept"} 200 : i8
  %2 = arith.constant true
  %3 = arith.constant 0xFF800000 : f32
  %4 = arith.constant 7
  %5 = arith.constant dense<[[1.5, -2.0]]> : tensor<1x2xbf16>
  %6 = arith.constant dense<1> : vector<[4]xi16>
  %7 = arith.constant sparse<[[1]], [4]> : tensor<3xi32>
  return
}

func.func @integers(%a: i7, %t: tensor<?x2xindex>, %v: vector<3xi64>) {
  %ceildivsi = arith.ceildivsi %a, %a : i7
  %ceildivui = arith.ceildivui %a, %a : i7
  %floordivsi = arith.floordivsi %a, %a : i7
  %remsi = arith.remsi %a, %a : i7
  %remui = arith.remui %a, %a : i7
  %andi = arith.andi %a, %a : i7
  %ori = arith.ori %a, %a : i7
  %xori = arith.xori %a, %a : i7
  %maxsi = arith.maxsi %a, %a : i7
  %maxui = arith.maxui %a, %a : i7
  %minsi = arith.minsi %a, %a : i7
  %minui = arith.minui %a, %a : i7
  %addi = arith.addi %t, %t overflow<nsw, nuw> : tensor<?x2xindex>
  %subi = arith.subi %t, %t overflow<nsw, nuw> : tensor<?x2xindex>
  %muli = arith.muli %t, %t overflow<nsw, nuw> : tensor<?x2xindex>
  %shli = arith.shli %t, %t overflow<nsw, nuw> : tensor<?x2xindex>
  %divsi = arith.divsi %v, %v exact : vector<3xi64>
  %divui = arith.divui %v, %v exact : vector<3xi64>
  %shrsi = arith.shrsi %v, %v exact : vector<3xi64>
  %shrui = arith.shrui %v, %v exact : vector<3xi64>
  %0 = arith.addi %a, %a overflow<none> : i7
  %1 = arith.divsi %a, %a {note} : i7
  %2:2 = arith.addui_extended %v, %v : vector<3xi64>, vector<3xi1>
  %3:2 = arith.mulsi_extended %a, %a : i7
  %4:2 = arith.mului_extended %v, %v : vector<3xi64>
  %5 = arith.cmpi uge, %t, %t : tensor<?x2xindex>
  %6 = arith.cmpi "slt", %a, %a : i7
  %7 = arith.select %5, %t, %t : tensor<?x2xi1>, tensor<?x2xindex>
  %8 = arith.select %6, %t, %t : tensor<?x2xindex>
  return
}

func.func @floats(%x: f16, %t: tensor<*xf64>) {
  %addf = arith.addf %x, %x : f16
  %subf = arith.subf %x, %x : f16
  %mulf = arith.mulf %x, %x : f16
  %divf = arith.divf %x, %x : f16
  %remf = arith.remf %x, %x : f16
  %maximumf = arith.maximumf %t, %t fastmath<nnan,ninf> : tensor<*xf64>
  %minimumf = arith.minimumf %t, %t fastmath<nnan,ninf> : tensor<*xf64>
  %maxnumf = arith.maxnumf %t, %t fastmath<nnan,ninf> : tensor<*xf64>
  %minnumf = arith.minnumf %t, %t fastmath<nnan,ninf> : tensor<*xf64>
  %0 = arith.negf %x fastmath<fast> : f16
  %1 = arith.cmpf uno, %t, %t fastmath<nsz> : tensor<*xf64>
  %2 = arith.cmpf false, %x, %x : f16
  return
}

func.func @casts(%a: i16, %x: f32, %s: f8E8M0FNU, %m: memref<?xi32>) {
  %0 = arith.extsi %a : i16 to i17
  %1 = arith.extui %a : i16 to i64
  %2 = arith.trunci %a overflow<nuw> : i16 to i1
  %3 = arith.index_cast %m : memref<?xi32> to memref<?xindex>
  %4 = arith.index_castui %a : i16 to index
  %5 = arith.sitofp %a : i16 to f32
  %6 = arith.uitofp %a : i16 to bf16
  %7 = arith.fptosi %x : f32 to i8
  %8 = arith.fptoui %x : f32 to i8
  %9 = arith.extf %x fastmath<none> : f32 to f64
  %10 = arith.truncf %x toward_zero fastmath<contract> : f32 to f16
  %11 = arith.scaling_truncf %x, %s upward : f32, f8E8M0FNU to f4E2M1FN
  %12 = arith.scaling_extf %11, %s : f4E2M1FN, f8E8M0FNU to f32
  %13 = arith.bitcast %a : i16 to bf16
  return
}

func.func @math(%x: f32, %n: i32, %v: vector<2xf64>) {
  %absf = math.absf %x : f32
  %acos = math.acos %x : f32
  %acosh = math.acosh %x : f32
  %asin = math.asin %x : f32
  %asinh = math.asinh %x : f32
  %atan = math.atan %x : f32
  %atanh = math.atanh %x : f32
  %cbrt = math.cbrt %x : f32
  %ceil = math.ceil %x : f32
  %cos = math.cos %x : f32
  %cosh = math.cosh %x : f32
  %erf = math.erf %x : f32
  %erfc = math.erfc %x : f32
  %exp = math.exp %x : f32
  %exp2 = math.exp2 %x : f32
  %expm1 = math.expm1 %x : f32
  %floor = math.floor %x : f32
  %log = math.log %x : f32
  %log10 = math.log10 %x : f32
  %log1p = math.log1p %x : f32
  %log2 = math.log2 %x : f32
  %round = math.round %x : f32
  %roundeven = math.roundeven %x : f32
  %rsqrt = math.rsqrt %x : f32
  %sin = math.sin %x : f32
  %sinh = math.sinh %x : f32
  %sqrt = math.sqrt %x : f32
  %tan = math.tan %x : f32
  %tanh = math.tanh %x : f32
  %trunc = math.trunc %x : f32
  %isfinite = math.isfinite %x : f32
  %isinf = math.isinf %x : f32
  %isnan = math.isnan %x : f32
  %isnormal = math.isnormal %x : f32
  %atan2 = math.atan2 %v, %v fastmath<afn> : vector<2xf64>
  %copysign = math.copysign %v, %v fastmath<afn> : vector<2xf64>
  %powf = math.powf %v, %v fastmath<afn> : vector<2xf64>
  %absi = math.absi %n : i32
  %ctlz = math.ctlz %n : i32
  %cttz = math.cttz %n : i32
  %ctpop = math.ctpop %n : i32
  %0 = math.ipowi %n, %n : i32
  %1 = math.fpowi %x, %n : f32, i32
  %2 = math.fma %x, %x, %x : f32
  %3 = math.clampf %x to [%1, %2] fastmath<fast> : f32
  %4:2 = math.sincos %v : vector<2xf64>
  return
}

func.func @index(%i: index) {
  %add = index.add %i, %i
  %sub = index.sub %i, %i
  %mul = index.mul %i, %i
  %divs = index.divs %i, %i
  %divu = index.divu %i, %i
  %ceildivs = index.ceildivs %i, %i
  %ceildivu = index.ceildivu %i, %i
  %floordivs = index.floordivs %i, %i
  %rems = index.rems %i, %i
  %remu = index.remu %i, %i
  %maxs = index.maxs %i, %i
  %maxu = index.maxu %i, %i
  %mins = index.mins %i, %i
  %minu = index.minu %i, %i
  %shl = index.shl %i, %i
  %shrs = index.shrs %i, %i
  %shru = index.shru %i, %i
  %and = index.and %i, %i
  %or = index.or %i, %i
  %xor = index.xor %i, %i
  %0 = index.cmp ule(%i, %add)
  %1 = index.casts %i : index to si8
  %2 = index.castu %1 : si8 to index
  %3 = index.constant -5
  %4 = index.bool.constant false
  %5 = index.sizeof
  return
}

func.func @ub() {
  %0 = ub.poison : tensor<?xf32>
  %1 = ub.poison <#ub.poison> : i3
  ub.unreachable
}
