"""Give disk space back, while the site runs.

Whatever is committed after the references have been read can only name a blob that was referred
to then, or one that an unfinished job has put. So blobs are safe to delete if they are unreferenced
and older than every unfinished job.
"""

from datetime import UTC, datetime, timedelta

from everlearn.domain.errors import Conflict, Gone
from everlearn.domain.record import Record
from everlearn.operations.references import blobs_in_use
from everlearn.registry import Registry
from everlearn.registry.upkeep import Upkeep
from everlearn.storage import Blobs


class Pruned(Record):
    versions: dict[str, list[int]]  # by model
    blobs: int
    bytes: int
    waiting_bytes: int  # of unreferenced blobs that are still too young


def prune(
    registry: Registry,
    blobs: Blobs,
    *,
    keep: int,
    grace: timedelta = timedelta(days=1),
    even_without_models: bool = False,
) -> Pruned:
    """Drop the weights of all but each model's newest `keep` versions and those in use."""
    upkeep = Upkeep(registry.database)
    cutoff = datetime.now(UTC) - grace
    cutoff = min(cutoff, upkeep.oldest_unfinished_job() or cutoff)
    names = upkeep.model_names()
    if not (names or even_without_models) and any(blobs):
        raise Conflict(
            "The registry has no models, so every blob would be deleted. Check that "
            "EVERLEARN_DATABASE_URL is the site's own. If it is, pass --even-without-models.",
            code="no_models",
        )
    versions = {name: upkeep.prune_versions(model_id, keep) for model_id, name in names.items()}
    upkeep.forget_leftovers(cutoff)

    in_use = blobs_in_use(registry, blobs)
    if in_use.unreadable:
        raise Gone(
            f"No blob was deleted: the list of examples {min(in_use.unreadable)} is missing or "
            "damaged, so its images cannot be told from unused ones. Run `everlearn verify`."
        )
    blobs.sweep_scratch()
    deleted = freed = waiting = 0
    for blob in blobs:
        if blob.digest in in_use.digests:
            continue
        if blobs.delete(blob.digest, unless_put_since=cutoff.timestamp()):
            deleted, freed = deleted + 1, freed + blob.size
        else:
            waiting += blob.size
    return Pruned(
        versions={name: numbers for name, numbers in versions.items() if numbers},
        blobs=deleted,
        bytes=freed,
        waiting_bytes=waiting,
    )
