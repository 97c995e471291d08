#map = affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>
#map1 = affine_map<(d0, d1) -> (d0, d1)>
#map2 = affine_map<(d0, d1) -> (d1)>
#map3 = affine_map<(d0, d1) -> (d0)>
#map4 = affine_map<(d0, d1) -> (d0, 0)>
module {
  func.func @classify(%arg0: tensor<1x1x8x8xf32>) -> tensor<1x4xf32> {
    %c0_i64 = arith.constant 0 : i64
    %cst = arith.constant 0.000000e+00 : f32
    %cst_0 = arith.constant 0xFF800000 : f32
    %cst_1 = arith.constant dense_resource<torch_tensor_4_torch.float32_2> : tensor<4xf32>
    %cst_2 = arith.constant dense_resource<torch_tensor_4_16_torch.float32> : tensor<4x16xf32>
    %cst_3 = arith.constant dense_resource<torch_tensor_4_torch.float32_1> : tensor<4xf32>
    %cst_4 = arith.constant dense_resource<torch_tensor_4_4_3_3_torch.float32> : tensor<4x4x3x3xf32>
    %cst_5 = arith.constant dense_resource<torch_tensor_4_1_3_3_torch.float32> : tensor<4x1x3x3xf32>
    %cst_6 = arith.constant dense_resource<torch_tensor_4_torch.float32> : tensor<4xf32>
    %padded = tensor.pad %arg0 low[0, 0, 1, 1] high[0, 0, 1, 1] {
    ^bb0(%arg1: index, %arg2: index, %arg3: index, %arg4: index):
      tensor.yield %cst : f32
    } : tensor<1x1x8x8xf32> to tensor<1x1x10x10xf32>
    %0 = tensor.empty() : tensor<1x4x8x8xf32>
    %broadcasted = linalg.broadcast ins(%cst_6 : tensor<4xf32>) outs(%0 : tensor<1x4x8x8xf32>) dimensions = [0, 2, 3] 
    %1 = linalg.conv_2d_nchw_fchw {dilations = dense<1> : vector<2xi64>, strides = dense<1> : vector<2xi64>} ins(%padded, %cst_5 : tensor<1x1x10x10xf32>, tensor<4x1x3x3xf32>) outs(%broadcasted : tensor<1x4x8x8xf32>) -> tensor<1x4x8x8xf32>
    %2 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%1 : tensor<1x4x8x8xf32>) outs(%0 : tensor<1x4x8x8xf32>) {
    ^bb0(%in: f32, %out: f32):
      %28 = arith.cmpf ugt, %in, %cst : f32
      %29 = arith.select %28, %in, %cst : f32
      linalg.yield %29 : f32
    } -> tensor<1x4x8x8xf32>
    %3 = tensor.empty() : tensor<1x4x4x4xf32>
    %4 = linalg.fill ins(%cst_0 : f32) outs(%3 : tensor<1x4x4x4xf32>) -> tensor<1x4x4x4xf32>
    %5 = tensor.empty() : tensor<2x2xf32>
    %6 = linalg.pooling_nchw_max {dilations = dense<1> : vector<2xi64>, strides = dense<2> : vector<2xi64>} ins(%2, %5 : tensor<1x4x8x8xf32>, tensor<2x2xf32>) outs(%4 : tensor<1x4x4x4xf32>) -> tensor<1x4x4x4xf32>
    %padded_7 = tensor.pad %6 low[0, 0, 1, 1] high[0, 0, 1, 1] {
    ^bb0(%arg1: index, %arg2: index, %arg3: index, %arg4: index):
      tensor.yield %cst : f32
    } : tensor<1x4x4x4xf32> to tensor<1x4x6x6xf32>
    %broadcasted_8 = linalg.broadcast ins(%cst_3 : tensor<4xf32>) outs(%3 : tensor<1x4x4x4xf32>) dimensions = [0, 2, 3] 
    %7 = linalg.conv_2d_nchw_fchw {dilations = dense<1> : vector<2xi64>, strides = dense<1> : vector<2xi64>} ins(%padded_7, %cst_4 : tensor<1x4x6x6xf32>, tensor<4x4x3x3xf32>) outs(%broadcasted_8 : tensor<1x4x4x4xf32>) -> tensor<1x4x4x4xf32>
    %8 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%7 : tensor<1x4x4x4xf32>) outs(%3 : tensor<1x4x4x4xf32>) {
    ^bb0(%in: f32, %out: f32):
      %28 = math.tanh %in : f32
      linalg.yield %28 : f32
    } -> tensor<1x4x4x4xf32>
    %9 = tensor.empty() : tensor<1x4x2x2xf32>
    %10 = linalg.fill ins(%cst_0 : f32) outs(%9 : tensor<1x4x2x2xf32>) -> tensor<1x4x2x2xf32>
    %11 = linalg.pooling_nchw_max {dilations = dense<1> : vector<2xi64>, strides = dense<2> : vector<2xi64>} ins(%8, %5 : tensor<1x4x4x4xf32>, tensor<2x2xf32>) outs(%10 : tensor<1x4x2x2xf32>) -> tensor<1x4x2x2xf32>
    %collapsed = tensor.collapse_shape %11 [[0], [1, 2, 3]] : tensor<1x4x2x2xf32> into tensor<1x16xf32>
    %12 = tensor.empty() : tensor<16x4xf32>
    %transposed = linalg.transpose ins(%cst_2 : tensor<4x16xf32>) outs(%12 : tensor<16x4xf32>) permutation = [1, 0] 
    %13 = tensor.empty() : tensor<1x4xf32>
    %14 = linalg.fill ins(%cst : f32) outs(%13 : tensor<1x4xf32>) -> tensor<1x4xf32>
    %15 = linalg.matmul ins(%collapsed, %transposed : tensor<1x16xf32>, tensor<16x4xf32>) outs(%14 : tensor<1x4xf32>) -> tensor<1x4xf32>
    %16 = linalg.generic {indexing_maps = [#map1, #map2, #map1], iterator_types = ["parallel", "parallel"]} ins(%15, %cst_1 : tensor<1x4xf32>, tensor<4xf32>) outs(%13 : tensor<1x4xf32>) {
    ^bb0(%in: f32, %in_9: f32, %out: f32):
      %28 = arith.addf %in, %in_9 : f32
      linalg.yield %28 : f32
    } -> tensor<1x4xf32>
    %17 = tensor.empty() : tensor<1xi64>
    %18 = linalg.fill ins(%c0_i64 : i64) outs(%17 : tensor<1xi64>) -> tensor<1xi64>
    %19 = tensor.empty() : tensor<1xf32>
    %20 = linalg.fill ins(%cst_0 : f32) outs(%19 : tensor<1xf32>) -> tensor<1xf32>
    %21:2 = linalg.generic {indexing_maps = [#map1, #map3, #map3], iterator_types = ["parallel", "reduction"]} ins(%16 : tensor<1x4xf32>) outs(%20, %18 : tensor<1xf32>, tensor<1xi64>) {
    ^bb0(%in: f32, %out: f32, %out_9: i64):
      %28 = linalg.index 1 : index
      %29 = arith.index_cast %28 : index to i64
      %30 = arith.maximumf %in, %out : f32
      %31 = arith.cmpf ogt, %in, %out : f32
      %32 = arith.select %31, %29, %out_9 : i64
      linalg.yield %30, %32 : f32, i64
    } -> (tensor<1xf32>, tensor<1xi64>)
    %expanded = tensor.expand_shape %21#0 [[0, 1]] output_shape [1, 1] : tensor<1xf32> into tensor<1x1xf32>
    %22 = linalg.generic {indexing_maps = [#map1, #map4, #map1], iterator_types = ["parallel", "parallel"]} ins(%16, %expanded : tensor<1x4xf32>, tensor<1x1xf32>) outs(%13 : tensor<1x4xf32>) {
    ^bb0(%in: f32, %in_9: f32, %out: f32):
      %28 = arith.subf %in, %in_9 : f32
      linalg.yield %28 : f32
    } -> tensor<1x4xf32>
    %23 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel"]} ins(%22 : tensor<1x4xf32>) outs(%13 : tensor<1x4xf32>) {
    ^bb0(%in: f32, %out: f32):
      %28 = math.exp %in : f32
      linalg.yield %28 : f32
    } -> tensor<1x4xf32>
    %24 = tensor.empty() : tensor<1x1xf32>
    %25 = linalg.fill ins(%cst : f32) outs(%24 : tensor<1x1xf32>) -> tensor<1x1xf32>
    %26 = linalg.generic {indexing_maps = [#map1, #map4], iterator_types = ["parallel", "reduction"]} ins(%23 : tensor<1x4xf32>) outs(%25 : tensor<1x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %28 = arith.addf %in, %out : f32
      linalg.yield %28 : f32
    } -> tensor<1x1xf32>
    %27 = linalg.generic {indexing_maps = [#map1, #map4, #map1], iterator_types = ["parallel", "parallel"]} ins(%23, %26 : tensor<1x4xf32>, tensor<1x1xf32>) outs(%13 : tensor<1x4xf32>) {
    ^bb0(%in: f32, %in_9: f32, %out: f32):
      %28 = arith.divf %in, %in_9 : f32
      linalg.yield %28 : f32
    } -> tensor<1x4xf32>
    return %27 : tensor<1x4xf32>
  }
}

{-#
  dialect_resources: {
    builtin: {
      torch_tensor_4_torch.float32_2: "0x04000000474ED4BE22E1213F8D98F63E8F3624BF",
      torch_tensor_4_16_torch.float32: "0x04000000BAEBCC3E03436B3F9D7B53BD81138C3F58DC50BF3DFB52BF0E856DBF2D9086BFAABF47BF8F335C3FB01D20BFCA694E3FE61C203F58423E3FC739033FB8B41F3FBD2F82BE79F4F0BE4F40EBBE33ED38BFCEAF213F498C2A3F5C1C4F3F91005F3FEBEC633F01E9583FD2803C3F04BE6B3F9D81533F4EF35A3F856E8C3F40093F3FA38586BFEDA9933FB6DEAA3EF7A25ABF0CF2DEBE0D0A1EBF132B54BFF0AC75BE3A7A7ABF514280BFD64596BF56FA3DBF7CF173BF60DE25BE8A6467BFEBB770BF42F4713FBF5577BFF03A543E9EA3363F252C623FA1C9983F5E5D2A3FBF1B7B3D1ED63CBEB54252BF1D40963F3B9677BFD22B89BF661758BF77E08DBFAFA044BF",
      torch_tensor_4_torch.float32_1: "0x040000004E24463F241FA5BE00F607BF6855A73E",
      torch_tensor_4_4_3_3_torch.float32: "0x040000004447E8BD4AA05DBF9E377FBFAE228EBF2F442DBF5E0E99BE82BE6BBCABAC31BFDE42DE3DFC2A85BD4B22533E52EDC53ED34BD8BDC0E9193F0E63BE3DF8AD5EBE03782D3E712C1ABF231B99BE2345EBBEC56FEDBEC1B4A0BEF1BFD3BE3CD539BF660AEF3B2C0285BE0AE68CBE00DC28BED05FD73E31264A3F5AF5853D6CDB473F0D8EFFBE7B652BBFB8487DBE50300ABFCB7F5E3FFE08B5BBC834EFBD41CF6EBD95F04D3E782D663FBF083A3F5D40213FEE91643FB3AA8A3C7856AFBDFB01CABD98B8D9BDBD59D2BEDCA18DBE6B85FEBD638A88BEFDD4673DE16D213FE23690BF8DE7193F96DB303EC33E3CBF15C7293FED08003E929B70BD0B667ABE4FCD16BFEEBC18BE437FC0BD6DF932BF3E38EFBE86850CBE9402F2BEB9829ABE2483EFBDD93549BFE577033FA365403FDFDC88BFABAC1B3F7718BBBDF57641BF11C071BED3B8513D0DB150BEC22A72BE252799BE9EAA40BF64A6F6BE0932ABBE6AE9BBBE7A208BBCB406A4BEC8B6EE3EED280D3FB8271CBF645AA23E8601333F21C95ABF512CD1BE2806813E2A8724BF76DFF43E023122BEE7796EBDC07F153F44F1383FF18324BF68B1053F3E50083FE2BE19BE8D1E2FBF137934BF4F14ECBE97F939BF32E05DBFADAEF6BE063E15BF71BF95BFCA7238BF13D469BE6A057F3DC87D3DBEAF23B5BE2CDB9CBE14E423BF4B0997BE34A4A53E9DA6C53EB7250EBFD26F213FED301BBF3CA191BE1CE8E63EC4B23FBF24A3DCBD1BF5203F573302BF37C81C3F79F6263FFBBCE13EA2DF8E3ED3E8EABE35212BBEA5BDB53DC2F1493FCFA26A3F",
      torch_tensor_4_1_3_3_torch.float32: "0x04000000B9643D3F3C286DBEF09E29BF17AA87BF4744603D4268603FFD8448BFF178843F386240BFD85E2D3F678620BEC78F683E06B8E0BED90DA33DA6AF0ABFEE8D97BEB8AEB73E748B163F722CD1BE4A4470BED6C5393F23C7423E38077CBE3C6D6B3F363B10BF68022A3F7F5B6D3F8F914BBFBDAA1DBFF0C3FABEB306EA3E068C653FCF99033F8BA945BFABF430BF8FF810BF",
      torch_tensor_4_torch.float32: "0x04000000274E9CBC4EA6893E377AE0BD4A6B403E"
    }
  }
#-}

