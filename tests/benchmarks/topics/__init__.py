"""A module for each thing measured, with a function `measure(bench)` that yields figures."""
