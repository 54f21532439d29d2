"""The conformance kit: `check_method` says whether a method keeps lrframe's promises."""

import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from lightning.pytorch.utilities.seed import isolate_rng

from lrframe.errors import unknown
from lrframe.method import Method
from lrframe.quiet import quiet_lightning
from lrframe.testing.checks import CHECKS
from lrframe.testing.problems import Problem, easy_problem
from lrframe.testing.trial import Trial

__all__ = ["CHECKS", "Problem", "check_method"]


def check_method(
    method: type[Method],
    options: dict[str, Any] | None = None,
    problem: Problem | None = None,
    checks: Iterable[str] = CHECKS,
) -> None:
    """Run the checks on the CPU, and raise an AssertionError that names each one that fails.

    Args:
        method: The class. A new process must be able to import it, for the check on two ranks.
        options: For its constructor, such as a shorter run.
        problem: What to train on. By default an easy one that suits its data module.
        checks: The names of the checks to run, among `CHECKS`.
    """
    checks = list(checks)
    for name in set(checks) - CHECKS.keys():
        raise unknown("check", name, CHECKS)
    problem, failures = problem or easy_problem(method), {}
    with tempfile.TemporaryDirectory() as folder, isolate_rng(), quiet_lightning():
        trial = Trial(method, options or {}, problem, Path(folder))
        for name in checks:
            try:
                CHECKS[name](trial)
            except Exception as error:
                failures[name] = error
    if failures:
        lines = [
            f"{name}: {CHECKS[name].__doc__}\n    {type(error).__name__}: {error}"
            for name, error in failures.items()
        ]
        summary = f"{method.__name__} fails {len(failures)} of {len(checks)} checks."
        raise AssertionError("\n".join([summary, *lines])) from next(iter(failures.values()))
