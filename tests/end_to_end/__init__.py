"""Runs the built wideprof on workloads whose right answer is known, on a real kernel."""

import pytest

pytest.register_assert_rewrite(
    *(f"{__name__}.{name}" for name in ("recording", "stack_cases", "cgroup_cases"))
)
