"""python -m benchmarks.speed --data DIR [--only classify teach ...]"""

import argparse
import tempfile
from pathlib import Path

import torch

from benchmarks.speed import classifying, questions, teaching
from benchmarks.speed.timing import Row

GROUPS = {
    "classify": classifying.beside_litserve,
    "avx2": classifying.on_avx2,
    "teach": teaching.beside_the_papers_loop,
    "edit": teaching.edits_and_swaps,
    "experts": classifying.with_many_experts,
    "ask": questions.beside_litserve,
    "fine-tune": questions.beside_a_plain_loop,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="laid out as in docs/results.md")
    parser.add_argument("--only", nargs="+", choices=GROUPS, default=list(GROUPS))
    options = parser.parse_args()
    cpu = torch.cpu.get_capabilities()
    print(f"{cpu['cpu_name']}, {cpu['num_logical_cores']} cores\n")
    print(Row.HEADER, flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        for name in options.only:
            for row in GROUPS[name](options.data, Path(scratch, name)):
                print(row, flush=True)


if __name__ == "__main__":
    main()
