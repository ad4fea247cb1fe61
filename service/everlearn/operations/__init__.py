"""Looking after a site: backups, checks, pruning and disk use."""

from everlearn.operations.backups import back_up, restore
from everlearn.operations.pruning import prune
from everlearn.operations.references import disk_use
from everlearn.operations.verification import verify

__all__ = ["back_up", "disk_use", "prune", "restore", "verify"]
