"""Methods compared on a stream of tasks, through the code that the service runs."""

from everlearn.bench.runner import run_bench

__all__ = ["run_bench"]
