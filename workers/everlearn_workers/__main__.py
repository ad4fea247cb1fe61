"""The worker that `everlearn serve` starts. To start one yourself, use `everlearn worker`."""

from everlearn.settings import Settings
from everlearn_workers.worker import work_embedded

work_embedded(Settings())
