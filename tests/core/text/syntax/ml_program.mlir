ml_program.global private mutable @state(dense<1.0> : tensor<4xf32>) : tensor<4xf32> {note}
ml_program.global private mutable @loose(#ml_program.extern : tensor<4xf32>) : tensor<?xf32>
ml_program.global public mutable @count : i32
ml_program.global nested @table(dense<[1, 2]> : tensor<2xi32>) : tensor<2xi32>
ml_program.func private @declared(i32) -> i32
ml_program.func @step(%n: i32 {my.mark}) -> (tensor<4xf32>, tensor<2xi32>) attributes {note} {
  %state = ml_program.global_load @state : tensor<4xf32> {note}
  %table = ml_program.global_load_const @table : tensor<2xi32>
  ml_program.global_store @count = %n : i32
  ml_program.return %state, %table : tensor<4xf32>, tensor<2xi32>
}
ml_program.subgraph @graph() -> tensor<?xf32> {
  %stored = ml_program.global_store_graph @loose = %value ordering(%start, %loaded -> !ml_program.token) : tensor<?xf32>
  %start = ml_program.token
  %value, %loaded = ml_program.global_load_graph @loose ordering(() -> !ml_program.token) : tensor<?xf32>
  ml_program.output %value : tensor<?xf32>
}
