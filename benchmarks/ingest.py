"""CPU time and peak memory of reading uploads of growing size: `python benchmarks/ingest.py`."""

import argparse
import io
import multiprocessing
import resource
import sys
import tarfile
import tempfile
import time
import zipfile
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from everlearn.datasets import ingest
from everlearn.domain.edits import ReadOptions
from everlearn.domain.limits import MIB, Limits
from everlearn.storage import FolderBlobs

# Form, images, and the side of each.
UPLOADS = {
    "10k": ("zip", 10_000, 32),
    "100k": ("zip", 100_000, 32),
    "200mb": ("tar.gz", 230, 1024),
    "2gb": ("tar.gz", 2_300, 1024),
}


def images(count: int, side: int) -> Iterator[tuple[str, bytes]]:
    """JPEGs of noise under 100 labels. Large ones, slow to make, differ only in a trailer."""
    random = np.random.default_rng(0)
    for n in range(count):
        if n == 0 or side < 256:
            file = io.BytesIO()
            noise = random.integers(0, 256, (side, side, 3), dtype=np.uint8)
            Image.fromarray(noise).save(file, "JPEG", quality=90)
        yield f"label-{n % 100}/{n}.jpg", file.getvalue() + (b"" if side < 256 else b"%d" % n)


def write(file: Path, form: str, count: int, side: int) -> None:
    if form == "zip":
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, data in images(count, side):
                archive.writestr(name, data)
        return
    with tarfile.open(file, "w:gz", compresslevel=0) as tar:
        for name, data in images(count, side):
            info = tarfile.TarInfo(name)
            info.size = len(data)
            tar.addfile(info, io.BytesIO(data))


def measure(file: Path) -> tuple[int, float, float]:
    blobs, start = FolderBlobs(file.parent / "blobs"), time.process_time()
    report = ingest(
        file, "classifier", ReadOptions(), blobs, Limits(), task="t", known=lambda _: None
    ).report
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    mib = peak / (MIB if sys.platform == "darwin" else 1024)
    return report.train + report.test, time.process_time() - start, mib


def in_new_process(work: Callable[..., Any], *arguments: object) -> Any:
    """So that one step's peak memory is not the next one's."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(work, *arguments).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=UPLOADS, default=list(UPLOADS))
    names = parser.parse_args().only
    print("| Upload | Images | CPU seconds | Peak MiB |\n| --- | --- | --- | --- |")
    for form, count, side in map(UPLOADS.__getitem__, names):
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder) / "upload"
            in_new_process(write, file, form, count, side)
            examples, seconds, peak = in_new_process(measure, file)
            upload = f"{form}, {file.stat().st_size / 1e6:,.0f} MB"
            print(
                f"| {upload} | {examples:,} of {side} px | {seconds:.1f} | {peak:.0f} |", flush=True
            )


if __name__ == "__main__":
    main()
