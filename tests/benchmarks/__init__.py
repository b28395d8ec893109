"""Measures wideprof beside perf. Each module in topics/ turns recordings into figures."""
