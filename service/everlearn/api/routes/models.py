"""Creating, reading, changing and deleting models, and what they can be made of."""

from fastapi import Response

from everlearn import kinds, operations
from everlearn.api.calls import Changing, Reading
from everlearn.api.fields import Cursor, Limit, ModelName, Strict, Text, slice_of
from everlearn.api.guard import check_model, guarded
from everlearn.domain.errors import BadInput
from everlearn.domain.recipe import BackboneInfo, GateRules, KindName, Recipe, Training
from everlearn.domain.record import Page, Record
from everlearn.domain.versions import DiskUse, Model
from everlearn.methods.catalog import check_method

FIXED_SETTINGS = ("image_size", "resize")

listing = guarded("predict", tag="models")
reading = guarded("teach", tag="models")
admin = guarded("admin", tag="models")


class NewModel(Strict):
    name: ModelName
    kind: KindName
    backbone: Text | None = None
    method: Text | None = None
    gate: GateRules = GateRules()
    settings: Training = Training()


class ModelChanges(Strict):
    """Only the fields that are given change, inside `gate` and `settings` too."""

    method: Text | None = None
    gate: GateRules = GateRules()
    settings: Training = Training()

    def revise(self, recipe: Recipe, gate: GateRules) -> tuple[Recipe, GateRules]:
        settings = recipe.settings.replace(**self.settings.model_dump(exclude_unset=True))
        for name in FIXED_SETTINGS:
            if getattr(settings, name) != getattr(recipe.settings, name):
                raise BadInput(f"`{name}` is fixed when a model is made. Create another model.")
        if self.method:
            check_method(recipe.kind, self.method)
        recipe = recipe.replace(method=self.method or recipe.method, settings=settings)
        return recipe, gate.replace(**self.gate.model_dump(exclude_unset=True))


class Methods(Record):
    classifier: list[str]
    vqa: list[str]


@listing.get("/models")
def list_models(call: Reading, limit: Limit = 100, cursor: ModelName | None = None) -> Page[Model]:
    """By name."""
    return call.registry.models.page(limit, cursor, call.only_model)


@listing.get("/models/{model}")
def get_model(call: Reading, model: ModelName) -> Model:
    return call.registry.models.get(call.model_id())


@admin.post("/models", status_code=201, response_model=Model)
async def create_model(call: Changing, new: NewModel) -> Response:
    """Downloads the backbone if need be. Version 0, the bare backbone, answers at once."""
    check_model(call.key, None)
    if await call.is_repeat():
        return await call.repeat()
    models = call.registry.models
    await call.backend.look_up(models.check_free, new.name)
    recipe = await call.backend.slowly(
        kinds.pin_recipe, new.kind, new.backbone, new.method, new.settings
    )
    return await call.change(lambda: models.create(new.name, recipe, new.gate, call.key_name))


@admin.patch("/models/{model}", response_model=Model)
async def change_model(call: Changing, model: ModelName, changes: ModelChanges) -> Response:
    """Applies to later versions. A new method or setting relearns every task at the next edit."""
    return await call.change(lambda: call.registry.models.update(call.model_id(), changes.revise))


@admin.delete("/models/{model}", status_code=204)
async def delete_model(call: Changing, model: ModelName) -> Response:
    """With all its versions and jobs, for good."""
    return await call.change(lambda: call.registry.models.delete(call.model_id()))


@reading.get("/models/{model}/disk")
async def get_disk_use(call: Reading, model: ModelName) -> DiskUse:
    return await call.backend.slowly(operations.disk_use, call.registry, call.backend.blobs, model)


@reading.get("/backbones")
def list_backbones(limit: Limit = 100, cursor: Cursor = None) -> Page[BackboneInfo]:
    """The tested ones. Any other that an adapter fits can be named too."""
    return slice_of(kinds.list_backbones(), limit, cursor)


@reading.get("/methods")
def list_methods() -> Methods:
    """For each kind of model, with the default first."""
    return Methods(classifier=kinds.list_methods("classifier"), vqa=kinds.list_methods("vqa"))
