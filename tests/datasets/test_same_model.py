from tests.datasets.uploads import delimited, grid, parquet, tar
from tests.tiny import archive, picture

LABELS = {"007": "red", "crème": "green", "NA": "blue"}
FILES = {
    f"{label}/{n}.png": picture(colour, n) for label, colour in LABELS.items() for n in range(10)
}


def test_each_form_teaches_the_same_model(site, tiny_clip):
    rows = [{"image": name, "label": name.split("/")[0]} for name in reversed(FILES)]
    flat = {f"d/{n}.png": FILES[row["image"]] for n, row in enumerate(rows)}
    table = grid([row | {"image": f"{n}.png"} for n, row in enumerate(rows)])
    embedded = [row | {"image": {"bytes": FILES[row["image"]]}} for row in rows]
    bodies = [
        {"content": archive(FILES)},
        {"content": tar(flat | {"d/labels.csv": delimited(table, ";")}, "gz")},
        {"content": parquet(embedded, list(LABELS))},
        {"files": [("file", named) for named in FILES.items()]},
    ]
    outputs = []
    for body in bodies:
        model = f"/v1/models/{site.create('classifier', tiny_clip)}"
        job = site.wait(site.ask("POST", f"{model}/tasks", params={"name": "t"}, **body))
        assert job["promoted"], job
        answer = site.ask("POST", f"{model}/classify", files={"image": picture("cyan")})
        outputs.append(answer["results"])
    assert outputs == [outputs[0]] * len(bodies)
