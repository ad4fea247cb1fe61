import csv
import io
import re
from pathlib import Path
from zipfile import ZipFile

import pytest
import yaml
from PIL import Image

from everlearn.bench import run_bench
from everlearn.bench.probes import auroc
from everlearn.bench.stream import read_stream
from everlearn.domain.errors import BadInput
from everlearn.kinds import list_methods
from tests.tiny import colour_task, question_task

RECIPES = sorted((Path(__file__).parents[2] / "recipes").rglob("*.yaml"))


@pytest.fixture
def bench(tmp_path, settings):
    def run(**stream):
        file = tmp_path / "stream.yaml"
        file.write_text(yaml.safe_dump({"title": "Colours $", **stream}))
        figures, table, plot = run_bench(file, tmp_path / "out", None, settings)
        assert Image.open(plot).width > 500
        return list(csv.DictReader(figures.read_text().splitlines())), table.read_text()

    return run


def figure(rows, **wanted):
    (row,) = (row for row in rows if wanted.items() <= row.items())
    return float(row["value"])


def test_a_classifier_stream_with_orders_and_probes(bench, tmp_path, tiny_clip, settings):
    colours = colour_task(["red", "green", "blue", "yellow", "pink"], train=30)
    ZipFile(io.BytesIO(colours)).extractall(tmp_path / "colours")
    (tmp_path / "grey.zip").write_bytes(colour_task(["white", "black"]))
    stream = {
        "kind": "classifier",
        "backbone": tiny_clip,
        "methods": [{"name": "=ours|", "method": "anchored"}, "geostack"],
        "tasks": [{"path": "colours", "split_into": 2, "withhold": ["pink"]}],
        "orders": [["colours-2", "colours-1"]],
        "probes": {"zero_shot": ["grey.zip"], "unknown": ["grey.zip"]},
    }
    rows, table = bench(**stream)
    ours = {"method": "'=ours|", "order": "1", "version": "2"}
    assert figure(rows, **ours, measure="among all labels") == 100
    assert figure(rows, **ours, task="colours-1", measure="examples") == 8
    assert figure(rows, **ours, measure="AUROC, grey") > 0.9
    assert figure(rows, **ours, measure="AUROC, withheld from colours") > 0.9
    assert figure(rows, **ours, measure="known images that pass") > 75
    assert "spread over orders" in table and "| =ours\\| | 100.0 |" in table

    steps = {file: file.stat().st_mtime_ns for file in settings.data_dir.glob("bench/steps/*")}
    assert bench(**stream) == (rows, table)
    assert steps and steps == {file: file.stat().st_mtime_ns for file in steps}


def test_a_vqa_stream_in_which_a_method_has_its_own_settings(bench, tmp_path, tiny_blip):
    (tmp_path / "hue.zip").write_bytes(
        question_task("what colour?", {"red": "red", "blue": "blue"})
    )
    (tmp_path / "red.zip").write_bytes(question_task("is it red?", {"red": "yes", "blue": "no"}))
    rows, table = bench(
        kind="vqa",
        backbone=tiny_blip,
        settings={"epochs": 1},
        methods=["scot", {"name": "no replay", "method": "scot", "settings": {"replay_size": 0}}],
        tasks=["hue.zip", "red.zip"],
    )
    assert figure(rows, method="no replay", version="2", task="red", measure="blind_baseline") == 50
    assert "| image-blind baseline | 50.0 | 50.0 |" in table
    stream = read_stream(tmp_path / "stream.yaml")
    own = stream.settings_for(stream.methods[1])
    assert (own.epochs, own.replay_size) == (1, 0)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"taks": []}, "taks: Extra inputs"),
        ({"methods": ["anchored", "anchored"]}, "two methods are named"),
        ({"methods": ["ewc"]}, "ewc"),
        ({"tasks": ["nowhere"]}, "--data"),
        ({"tasks": ["two.zip", "two.zip"]}, "Two tasks are named 'two'"),
        ({"tasks": [{"path": "two.zip", "split_into": 3}]}, "too few for 3 tasks"),
        ({"tasks": [{"path": "two.zip", "withhold": ["pink"]}]}, "no held-out image of 'pink'"),
        ({"orders": [["one"]]}, "must name each"),
    ],
)
def test_a_faulty_stream_is_refused_with_its_cause(bench, tmp_path, tiny_clip, fields, cause):
    (tmp_path / "two.zip").write_bytes(colour_task(["red", "blue"]))
    stream = {"kind": "classifier", "methods": ["anchored"], "tasks": ["two.zip"]}
    with pytest.raises(BadInput, match=re.escape(cause)):
        bench(**stream | fields, backbone=tiny_clip)


def test_auroc_counts_ties_as_half():
    assert auroc(known=[1, 2], unknown=[2, 3]) == 3.5 / 4


@pytest.mark.parametrize("recipe", RECIPES, ids=lambda recipe: recipe.stem)
def test_each_shipped_recipe_is_a_stream_of_known_methods(recipe):
    stream = read_stream(recipe)
    assert {method.method for method in stream.methods} <= set(list_methods(stream.kind))
