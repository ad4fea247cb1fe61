"""A stream file: which tasks to learn, in which orders, by which methods."""

from collections import Counter
from pathlib import Path
from typing import Any, Self

import yaml
from pydantic import ConfigDict, Field, ValidationError, model_validator

from everlearn.domain.edits import ReadOptions
from everlearn.domain.errors import BadInput
from everlearn.domain.recipe import GateRules, KindName, Training
from everlearn.domain.record import Record


class _Strict(Record):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)


class Source(_Strict):
    """A folder or an archive. In the file, a bare path will do."""

    path: Path
    name: str
    prompt: str | None = None
    options: ReadOptions = ReadOptions()

    @model_validator(mode="before")
    @classmethod
    def _named_after_its_path(cls, given: Any) -> Any:
        fields = given if isinstance(given, dict) else {"path": given}
        return {"name": Path(str(fields.get("path"))).stem, **fields}


class TaskSource(Source):
    split_into: int = Field(1, ge=1)  # tasks, each with an equal run of the sorted labels
    withhold: tuple[str, ...] = ()  # labels that are never taught, as a probe of `unknown`


class Method(_Strict):
    """In the file, a bare method name will do."""

    name: str
    method: str
    settings: Training = Training()

    @model_validator(mode="before")
    @classmethod
    def _named_after_its_method(cls, given: Any) -> Any:
        fields = given if isinstance(given, dict) else {"method": given}
        return {"name": fields.get("method"), **fields}


class Probes(_Strict):
    zero_shot: list[Source] = []  # scored among their own labels, as free text
    unknown: list[Source] = []  # images unlike anything taught


class Stream(_Strict):
    title: str
    note: str = ""  # printed under the table
    kind: KindName
    backbone: str | None = None
    settings: Training = Training()
    gate: GateRules = GateRules()
    baseline: bool = True  # score the bare backbone too
    methods: list[Method] = Field(min_length=1)
    tasks: list[TaskSource] = Field(min_length=1)
    orders: list[list[str]] = []  # besides that of `tasks`
    probes: Probes = Probes()

    @model_validator(mode="after")
    def _check(self) -> Self:
        probes = [*self.probes.zero_shot, *self.probes.unknown]
        if self.kind == "vqa" and (
            probes or any(t.withhold or t.split_into > 1 for t in self.tasks)
        ):
            raise ValueError("`probes`, `withhold` and `split_into` are for classifiers")
        name, count = Counter(method.name for method in self.methods).most_common(1)[0]
        if count > 1:
            raise ValueError(f"two methods are named {name!r}; give each a `name` of its own")
        return self

    def settings_for(self, method: Method) -> Training:
        return self.settings.replace(**method.settings.model_dump(exclude_unset=True))


def read_stream(file: Path) -> Stream:
    try:
        return Stream.model_validate(yaml.safe_load(file.read_bytes()))
    except yaml.YAMLError as error:
        raise BadInput(f"{file} is not YAML: {error}") from error
    except ValidationError as error:
        faults = [".".join(map(str, e["loc"])) + f": {e['msg']}" for e in error.errors()]
        raise BadInput(f"{file} is not a stream. {'; '.join(faults)}") from error
