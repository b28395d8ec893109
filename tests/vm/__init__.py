"""Runs the project's real binaries on Debian's kernels, under QEMU's software emulation."""
