"""A Python that has this folder on its path runs everlearn without the lease's fence."""

from everlearn.registry import leases
from everlearn.registry.tables import jobs

leases.fence = lambda claim: jobs.c.id == claim.job_id
