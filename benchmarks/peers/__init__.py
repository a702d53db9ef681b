"""The contenders of `benchmarks.training` and `benchmarks.totals`. Each `with_*` module runs one of them."""
