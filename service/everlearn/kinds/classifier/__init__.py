"""CLIP classifiers: GeoStack's experts folded into one projection, and a label head."""

from everlearn.kinds.classifier.kind import ClassifierKind

__all__ = ["ClassifierKind"]
