"""Models and their numbered, immutable versions."""

from datetime import datetime
from typing import Literal
from uuid import UUID

from pydantic import JsonValue

from everlearn.domain.plan import Plan
from everlearn.domain.recipe import GateRules, KindName, Recipe, Training
from everlearn.domain.record import Record
from everlearn.domain.scores import Metrics, Pace, Verdict


class Artifact(Record):
    """A step's result. Every blob that it relies on is named in `blobs`, so none is pruned."""

    blobs: dict[str, str] = {}
    facts: dict[str, JsonValue] = {}


class LayerDiagnostics(Record):
    name: str
    cosine: float
    alpha: float
    projected: bool


class Diagnostics(Record):
    finite: bool = True
    # A stack of GeoLayers. The gate holds a version back at `max_orthogonality_error`.
    orthogonality_error: float | None = None
    max_orthogonality_error: float | None = None
    zone: Literal["stable", "graceful", "catastrophic"] | None = None
    drift: float | None = None  # ‖W − I‖ / √d
    # The latest consolidation of a VQA model.
    layers: list[LayerDiagnostics] = []
    strength: float | None = None
    replay_examples: int | None = None


class State(Artifact):
    """All that a predictor needs. `State()` is the bare backbone."""

    diagnostics: Diagnostics = Diagnostics()


class Servable(Record):
    """The little that a prediction needs to know of a version."""

    id: UUID
    number: int
    recipe: Recipe
    state: State


class Change(Record):
    """The edit that made a version from its parent."""

    action: str
    task: str
    summary: str


class TaskInfo(Record):
    name: str
    labels: list[str]  # for VQA, the most common answers
    train: int
    test: int
    lessons: int
    prompt: str | None = None
    uploaded_expert: bool = False


class Build(Record):
    """A version's whole content, as stored."""

    recipe: Recipe
    runtime: str | None = None
    change: Change | None = None
    plan: Plan = ()
    steps: tuple[str, ...] = ()
    state: State = State()
    tasks: list[TaskInfo] = []
    outcomes: dict[str, str] = {}  # by task, the digest of its scorecard
    metrics: Metrics = Metrics()
    gate: Verdict = Verdict()
    pace: Pace = Pace()


class Version(Record):
    number: int
    parent: int | None
    change: Change | None
    tasks: list[str]
    metrics: Metrics
    gate: Verdict
    diagnostics: Diagnostics  # lists leave out `layers`
    recipe: Recipe
    runtime: str | None
    pruned: bool
    created_at: datetime


class Model(Record):
    name: str
    kind: KindName
    backbone: str
    revision: str
    method: str
    head: int
    settings: Training
    gate: GateRules
    aliases: dict[str, int]
    created_at: datetime


class LeftBehind(Change):
    version: int


class MovedModel(Model):
    left_behind: list[LeftBehind]


class HeadMove(Record):
    at: datetime
    previous: int | None
    head: int
    reason: Literal["created", "learned", "rollback", "promotion"]
    by: str | None  # the API key's name


class DiskUse(Record):
    bytes: int
    blobs: int
