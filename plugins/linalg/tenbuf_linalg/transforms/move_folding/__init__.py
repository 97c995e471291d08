"""Folds a transpose, broadcast, copy, fill or splat that is only read into its readers.

    %t = linalg.transpose ins(%w) outs(%empty) permutation = [1, 0]
    %y = linalg.matmul ins(%x, %t) outs(%z)     // reads %w through the map (m, n, k) -> (n, k)

Such an op computes nothing, and is called a move here.
"""
