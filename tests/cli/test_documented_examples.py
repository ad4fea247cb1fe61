"""Runs the `sh` and `python` blocks of each page, in order, with tiny backbones put in."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from everlearn.client import Client

ROOT = Path(__file__).parents[2]
PAGES = ["docs/tutorial-classifier.md", "docs/tutorial-vqa.md", "docs/cli.md", "docs/client.md"]


def blocks(page):
    text = (ROOT / page).read_text()
    if page == "README.md":
        text = text.partition("\n## Use it\n")[2].partition("\n## ")[0]
    return re.findall(r"^```(sh|python)\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", [*PAGES, "README.md"])
def test_the_examples_run(page, site, tiny_clip, tiny_blip, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("EVERLEARN_URL", site.url)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    client, names = Client(), {}
    for model in list(client.models()):
        client.model(model.name).delete()

    def with_backbone(template):
        return lambda made: template.format(made[1], tiny_blip if "vqa" in made[1] else tiny_clip)

    for language, code in blocks(page):
        if language == "sh":
            code = re.sub(r"(everlearn create .*)", with_backbone("{} --backbone {}"), code)
            subprocess.run(["bash", "-euc", code], check=True)
        else:
            code = re.sub(r"(create_model\(.*)\)", with_backbone("{}, backbone={!r})"), code)
            exec(code, names)

    made = [list(client.model(model.name).versions()) for model in client.models()]
    assert made
    assert all(len(versions) > 1 for versions in made)
