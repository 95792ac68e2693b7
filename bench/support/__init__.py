"""Writes, compiles and launches the reductions that the benchmark times. Tests use it too."""
