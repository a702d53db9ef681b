"""The contenders of `benchmarks.training`. Each `with_*` module is a program that runs one of them."""
