"""Models that answer questions about images and clips, and learn by task vectors."""

from everlearn.kinds.vqa.kind import VqaKind, check_backbone

__all__ = ["VqaKind", "check_backbone"]
