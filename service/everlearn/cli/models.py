"""Commands that create, list, change and delete models."""

from typing import TYPE_CHECKING, Annotated, Literal

import typer
from rich.filesize import decimal

from everlearn.cli.options import ModelName, Url, connect, typed_pairs
from everlearn.cli.output import AsJson, facts, show, stderr, table

if TYPE_CHECKING:
    from rich.table import Table

    from everlearn.domain.versions import Model

app = typer.Typer()
command = app.command(rich_help_panel="Models")

Method = Annotated[str | None, typer.Option(help="How it learns; see `everlearn methods`.")]
Settings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="NAME=VALUE", help="A setting, such as image_size=224."),
]
Gate = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME=VALUE", help="A rule: max_drop=5, scope=task or enabled=false."),
]


@command
def create(
    name: ModelName,
    kind: Annotated[
        Literal["classifier", "vqa"], typer.Option(help="Labels images, or answers questions.")
    ] = "classifier",
    backbone: Annotated[
        str | None, typer.Option(help="A hub name, or a folder on the service's machine.")
    ] = None,
    method: Method = None,
    settings: Settings = None,
    gate: Gate = None,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """Create a model, downloading its backbone if need be."""
    with stderr.status("fetching the backbone"):
        created = connect(url).create_model(
            name,
            kind,
            backbone=backbone,
            method=method,
            gate=typed_pairs(gate),
            settings=typed_pairs(settings),
        )
    model = created.info()
    show(
        as_json, model, f"Created {name}: {kind}, on {model.backbone}, learning by {model.method}."
    )


@command
def models(
    name: Annotated[str | None, typer.Argument(metavar="[MODEL]", help="Show this one.")] = None,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """List the models, or show one with its settings and disk use."""
    client = connect(url)
    if name is not None:
        model, disk = client.model(name).info(), client.model(name).disk_use()
        show(as_json, {**dict(model), "disk": disk}, _described(model, disk=decimal(disk.bytes)))
        return
    found = list(client.models())
    rows = [(model.name, model.kind, model.head, model.method, model.backbone) for model in found]
    empty = "No models yet. Make one with `everlearn create NAME`."
    show(as_json, found, table(["Model", "Kind", "Head", "Method", "Backbone"], rows, empty))


@command
def configure(
    name: ModelName,
    method: Method = None,
    settings: Settings = None,
    gate: Gate = None,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """Change a model's method, settings or gate, for its next versions."""
    remote = connect(url).model(name)
    model = remote.configure(method=method, gate=typed_pairs(gate), settings=typed_pairs(settings))
    show(as_json, model, _described(model))


@command
def delete(
    name: ModelName,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask first.")] = False,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """Delete a model and all its versions, for good."""
    remote = connect(url).model(name)
    if not yes:
        question = f"Delete {remote.info().name} and all its versions, for good?"
        typer.confirm(question, abort=True, err=True)
    remote.delete()
    show(as_json, {"deleted": name}, f"Deleted {name}.")


@command
def backbones(url: Url = None, as_json: AsJson = False) -> None:
    """List the tested backbones."""
    found = list(connect(url).backbones())
    rows = [
        (
            b.name + " (default)" * b.default,
            b.kind,
            f"{b.parameters / 1e6:.0f}M",
            b.licence,
            b.speed or None,
        )
        for b in found
    ]
    show(as_json, found, table(["Backbone", "Kind", "Size", "Licence", "Speed"], rows))


@command
def methods(url: Url = None, as_json: AsJson = False) -> None:
    """List each kind's methods, the default first."""
    found = connect(url).methods()
    show(as_json, found, facts(**{kind: ", ".join(names) for kind, names in found.items()}))


def _described(model: "Model", **more: object) -> "Table":
    def listed(values: dict[str, object]) -> str | None:
        return " ".join(f"{name}={value}" for name, value in values.items()) or None

    return facts(
        model=model.name,
        kind=model.kind,
        head=model.head,
        aliases=listed(dict(model.aliases)),
        backbone=f"{model.backbone} at {model.revision[:12]}",
        method=model.method,
        settings=listed(model.settings.model_dump(exclude_defaults=True)),
        gate=listed(model.gate.model_dump()),
        created=model.created_at,
        **more,
    )
