import sys
import tempfile
from pathlib import Path
from typing import Annotated

import typer

from everlearn.client import EverlearnError
from everlearn.demo.service import temporary_service


def demo(
    samples: Annotated[
        Path | None, typer.Option(file_okay=False, help="Only write the datasets, to this folder.")
    ] = None,
    clip: Annotated[str | None, typer.Option(help="Another backbone for the classifier.")] = None,
    vlm: Annotated[str | None, typer.Option(help="Another backbone for VQA.")] = None,
) -> None:
    """Start a service, teach it two classifier tasks and one of VQA, ask it, and roll it back."""
    try:
        from everlearn.demo.samples import write_samples
        from everlearn.demo.tour import Disproved, tour_classifier, tour_vqa
    except ModuleNotFoundError as error:
        sys.exit(f"{error}. The demo's images come with scikit-learn: pip install scikit-learn")

    if samples:
        write_samples(samples)
        print(f"Wrote digits, tiles and questions to {samples}.")
        return
    print("Starting a service in a temporary folder. A backbone is downloaded on its first use.")
    try:
        with tempfile.TemporaryDirectory() as scratch, temporary_service(Path(scratch)) as client:
            samples = Path(scratch, "samples")
            write_samples(samples)
            tour_classifier(client, samples, clip)
            tour_vqa(client, samples, vlm)
    except (EverlearnError, Disproved) as error:
        sys.exit(f"The demo failed. {error}")
    print("\nDone. To teach your own data, run `everlearn serve` and open the address it prints.")


typer.run(demo)
