"""The VQA methods. Another package adds one by naming a `VqaMethod` in an entry point."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from everlearn.domain.recipe import Training
from everlearn.methods import merging
from everlearn.methods.scot import Layer, Update, scot


@dataclass(frozen=True)
class VqaMethod:
    merge: Callable[[Layer, Training], Update]
    # Fine-tuning starts from the served weights, the pretrained ones, or the last fine-tuned ones.
    start: Literal["consolidated", "pretrained", "fine-tuned"] = "consolidated"
    # Beside the lesson it trains on nothing, the replay buffer, or every earlier example.
    rehearsal: Literal["none", "buffer", "all"] = "none"
    calibrated: bool = False  # choose k on a slice of the training examples
    keeps_vectors: bool = False  # `merge` is given the earlier task vectors


SCOT_CALIBRATED = VqaMethod(scot, rehearsal="buffer", calibrated=True)
SCOT = VqaMethod(scot, rehearsal="buffer")
SEQUENTIAL = VqaMethod(merging.overwrite)
REPLAY = VqaMethod(merging.overwrite, rehearsal="buffer")
JOINT = VqaMethod(merging.overwrite, start="pretrained", rehearsal="all")
TASK_ARITHMETIC = VqaMethod(merging.task_arithmetic, start="pretrained")
TIES = VqaMethod(merging.ties, start="pretrained", keeps_vectors=True)
MAGMAX = VqaMethod(merging.magmax, start="fine-tuned")
