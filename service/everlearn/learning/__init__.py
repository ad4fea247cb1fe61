"""The one path from an edit to a version: edit the plan, learn, compose, score, gate, commit."""

from everlearn.learning.costs import preview
from everlearn.learning.jobs import run_job

__all__ = ["preview", "run_job"]
