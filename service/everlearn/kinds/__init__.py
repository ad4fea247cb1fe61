"""The two kinds of model. Each loads, with torch, only when it is first used."""

from everlearn.backbones.catalog import TESTED, default_backbone
from everlearn.domain.kind import Kind
from everlearn.domain.recipe import BackboneInfo, KindName, Recipe, Training
from everlearn.methods.catalog import check_method, list_methods
from everlearn.settings import Settings
from everlearn.storage import Blobs

__all__ = ["list_backbones", "list_methods", "open_kind", "pin_recipe"]


def list_backbones() -> list[BackboneInfo]:
    return TESTED


def pin_recipe(
    kind: KindName, backbone: str | None, method: str | None, settings: Training
) -> Recipe:
    """Fill in the defaults, then download and check the backbone."""
    from everlearn.backbones import sources

    method = method or list_methods(kind)[0]
    check_method(kind, method)
    backbone = backbone or default_backbone(kind)
    revision = sources.pin(backbone)
    if kind == "classifier":
        from everlearn.backbones.clip import check_backbone
    else:
        from everlearn.kinds.vqa import check_backbone
    size = check_backbone(sources.folder(backbone, revision), settings)
    return Recipe(
        kind=kind,
        backbone=backbone,
        revision=revision,
        method=method,
        settings=settings.replace(image_size=size),
    )


def open_kind(recipe: Recipe, settings: Settings, blobs: Blobs) -> Kind:
    if recipe.kind == "classifier":
        from everlearn.kinds.classifier import ClassifierKind

        return ClassifierKind(recipe, settings, blobs)
    from everlearn.kinds.vqa import VqaKind

    return VqaKind(recipe, settings, blobs)
