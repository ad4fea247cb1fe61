"""Whatever real jobs store must be among the references, or pruning would cost a model."""

import shutil

from tests import tiny
from tests.cluster.machines import everlearn
from tests.site import Site
from tests.tiny_vqa import SETTINGS

IMAGE = {"image": tiny.picture("red", seed=99)}


def test_pruned_models_answer_learn_and_forget_as_before(tmp_path, tiny_clip, tiny_blip):
    def colours(*names):
        return tiny.colour_task(names)

    def questions(*names):
        return tiny.question_task(f"is it {names[0]}", dict(zip(names, ["yes", "no"], strict=True)))

    def answers():
        question = {"question": "is it red"}
        return (
            site.ask("POST", f"/v1/models/{classifier}/classify", files=IMAGE),
            site.ask("POST", f"/v1/models/{vqa}/answer", files=IMAGE, data=question),
        )

    with Site(tmp_path / "site") as site:
        ungated = {"gate": {"enabled": False}}
        classifier = site.create("classifier", tiny_clip, **ungated)
        vqa = site.create("vqa", tiny_blip, settings=SETTINGS | {"epochs": 2}, **ungated)
        models = {classifier: colours, vqa: questions}
        for model, upload in models.items():
            for pair in [("red", "green"), ("blue", "pink"), ("cyan", "white")]:
                assert site.teach(model, pair[0], upload(*pair))["promoted"]
        before = answers()

        everlearn(site.env, "prune", "--keep", 0, "--grace-hours", 0)
        everlearn(site.env, "verify")
        site.kill()
        shutil.rmtree(site.data_dir / "cache")
        site.start()

        assert answers() == before
        for model, upload in models.items():
            path = f"/v1/models/{model}"
            assert site.http.post(f"{path}/rollback", json={"version": 1}).status_code == 410
            assert site.http.get(f"{path}/versions/3/diff").is_success
            assert site.teach(model, "yellow", upload("yellow", "black"))["promoted"]
            assert site.wait(site.ask("DELETE", f"{path}/tasks/blue"))["promoted"]
