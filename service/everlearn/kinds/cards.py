"""What every export says about itself: a model card, and the same facts as JSON."""

import json
from pathlib import Path
from typing import Any

from everlearn.domain.text import markdown_text

_RESIZES = {
    "squash": "scaled to {0} × {0} px, whatever its shape",
    "crop": "cut to its central square and scaled to {0} × {0} px",
    "pad": "scaled to fit {0} × {0} px and centred on black",
}


def write_card(into: Path, card: dict[str, Any], library: str, usage: str, **more: object) -> None:
    """README.md and everlearn.json. `usage` is Markdown; `more` goes into the JSON."""
    recipe, scores = card["recipe"], card["metrics"]["tasks"]
    settings = recipe["settings"]
    rows = []
    for task in card["tasks"]:
        score = scores.get(task["name"], {}).get("score")
        shown = "unchecked" if score is None else f"{score:.1f}"
        rows.append(
            f"| {markdown_text(task['name'])} | {task['train']:,} | {task['test']:,} | {shown} |"
        )
    table = ["| Task | Training examples | Held out | Score |", "| --- | --- | --- | --- |", *rows]
    sections = [
        f"---\nlibrary_name: {library}\ntags: [everlearn]\n---",
        f"# {markdown_text(card['model'])}, version {card['version']}",
        f"{markdown_text(recipe['backbone'])} at revision `{recipe['revision']}`, "
        f"taught by everlearn with the method {markdown_text(recipe['method'])}. "
        "The backbone's licence applies.",
        "## Tasks",
        "\n".join(table) if rows else "None: this is the bare backbone.",
        *(["Scores run from 0 to 100, on the service's held-out examples."] if rows else []),
        "## Preprocessing",
        "An image is turned upright by its EXIF data, made RGB, and "
        f"{_RESIZES[settings['resize']].format(settings['image_size'])} (bicubic).",
        "## Use",
        usage.strip(),
    ]
    (into / "README.md").write_text("\n\n".join(sections) + "\n", encoding="utf-8")
    facts = json.dumps(card | more, indent=2, ensure_ascii=False)
    (into / "everlearn.json").write_text(facts + "\n", encoding="utf-8")
