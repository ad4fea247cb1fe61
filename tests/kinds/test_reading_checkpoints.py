import io
import json
import pickle
import zipfile

import pytest
import torch
from safetensors.torch import save

from everlearn.domain.errors import BadInput
from everlearn.kinds.checkpoints import open_checkpoint
from tests.tiny import archive

W = torch.arange(6.0).reshape(2, 3)
SAFE = save({"W": W})


def saved(content):
    file = io.BytesIO()
    torch.save(content, file)
    return file.getvalue()


def compressed(files, method=zipfile.ZIP_DEFLATED):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", method) as bundle:
        for name, content in files.items():
            bundle.writestr(name, content)
    return file.getvalue()


def recompressed(data):
    with zipfile.ZipFile(io.BytesIO(data)) as bundle:
        return compressed({name: bundle.read(name) for name in bundle.namelist()})


def index(**places):
    return json.dumps({"weight_map": places})


@pytest.fixture
def read(tmp_path):
    def read(data):
        (tmp_path / "upload").write_bytes(data)
        return open_checkpoint(tmp_path / "upload", tmp_path, max_bytes=100_000)

    return read


FORMS = {
    "safetensors": SAFE,
    "state dict": saved({"W": W}),
    "parameters": saved({"state_dict": {"W": torch.nn.Parameter(W)}}),
    "recompressed": recompressed(saved({"W": W})),
    "zipped": compressed({"run/expert.pth": saved({"W": W})}),
    "from macOS": archive({"w.safetensors": SAFE, "__MACOSX/._w.safetensors": b"x"}),
    "from a trainer": archive(
        {"model.safetensors": SAFE, "training_args.bin": b"x", "step-5/model.safetensors": b"x"}
    ),
    "sharded": archive(
        {
            "m/model.safetensors.index.json": index(W="1.safetensors", V="2.safetensors"),
            "m/1.safetensors": SAFE,
            "m/2.safetensors": save({"V": -W}),
        }
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_tensor(read, form):
    assert torch.equal(read(FORMS[form]).tensor("W", (2, 3)), W)


def test_a_training_scripts_layout_gives_its_weights_and_its_notes(read):
    optimiser = {"state": {0: {"exp_avg": W}}, "param_groups": [{"lr": 0.1}]}
    checkpoint = read(
        saved({"model_state_dict": {"W": W}, "clip_model": "B/16", "optimizer": optimiser})
    )
    assert checkpoint.shapes == {"W": (2, 3)}
    assert checkpoint.metadata == {"clip_model": "B/16"}


def test_examples_beside_the_weights_are_not_claimed(read):
    ours = {"model.safetensors": SAFE, "config.json": '{"a": 1}', "vocab.txt": "a"}
    checkpoint = read(archive(ours | {"test.jsonl": "{}", "images/1.png": b"x"}))
    assert checkpoint.members == set(ours)
    assert checkpoint.configs == {"config.json": {"a": 1}}


@pytest.mark.parametrize("write", [saved, pickle.dumps])
def test_a_pickle_is_refused_without_running(read, tmp_path, write):
    class Toucher:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    with pytest.raises(BadInput, match="could run code"):
        read(write({"W": Toucher()}))
    assert not (tmp_path / "ran").exists()


REFUSED = {
    "cannot be read": b"not weights at all",
    "damaged": FORMS["zipped"][:-30],
    "no tensors": saved({"epoch": 3}),
    "holds a list": saved([W]),
    "not a plain array": saved({"W": W.to_sparse()}),
    "holds no weights": archive({"a.txt": "a"}),
    "Send one of them": archive({"a/w.pth": b"", "b/w.pth": b""}),
    "no index of shards": archive({"model-00001-of-00002.safetensors": SAFE}),
    "lacks '2.bin'": archive({"pytorch_model.bin.index.json": index(W="2.bin"), "1.bin": b""}),
    "not a JSON object": archive({"w.safetensors": SAFE, "config.json": "[1]"}),
    "unusually compressed": compressed({"w.safetensors": SAFE}, zipfile.ZIP_BZIP2),
    "takes 1,000,000 bytes": compressed({"w.safetensors": bytes(1_000_000)}),
    "takes 1,00": recompressed(saved({"W": torch.zeros(250_000)})),
    r"shape \[100000, 100000\]": saved({"W": torch.zeros(1).expand(100_000, 100_000)}),
    "NaN": save({"W": W / 0}),
    "no tensor 'W'; it has 'V'": save({"V": W}),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_refusal_names_its_cause(read, cause):
    with pytest.raises(BadInput, match=cause):
        read(REFUSED[cause]).tensor("W", (2, 3))
