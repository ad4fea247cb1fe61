"""Whatever form an expert comes in, its stored vector is what transformers or PEFT would add."""

import io
import json
from types import SimpleNamespace

import peft
import pytest
import torch
import transformers
from safetensors.torch import save

from everlearn.backbones.tensor_files import TensorFiles
from everlearn.backbones.vlm import adapter_for
from everlearn.domain.edits import ExpertOptions
from everlearn.domain.errors import BadInput
from everlearn.domain.recipe import Recipe, Training
from everlearn.kinds.vqa.experts import read_expert
from everlearn.kinds.vqa.export import export_expert
from tests.tiny import archive
from tests.tiny_decoders import save_llava, save_smolvlm
from tests.tiny_vqa import save_blip

BUILDERS = {"blip": save_blip, "smolvlm": save_smolvlm, "llava": save_llava}
ATTENTION = r".*(text_\w+|language_model)\..*\.(query|value|q_proj|v_proj)"
RECIPE = Recipe(kind="vqa", backbone="lab/tiny", revision="r1", method="scot", settings=Training())
everywhere = pytest.mark.parametrize("backbone", BUILDERS, indirect=True)


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    return {name: build(tmp_path_factory.mktemp(name)) for name, build in BUILDERS.items()}


@pytest.fixture
def backbone(request, folders, settings, blobs, tmp_path):
    name = getattr(request, "param", "blip")
    folder = folders[name]
    vlm = adapter_for(folder)(folder, name, 32 if name == "llava" else 16, settings)
    architecture = json.loads((folder / "config.json").read_text())["architectures"][0]

    def read(upload, **options):
        with blobs.scratch() as scratch:
            (tmp_path / "upload").write_bytes(upload)
            options = ExpertOptions(**options)
            found = read_expert(
                vlm, RECIPE, blobs, tmp_path / "upload", options, scratch, settings.limits
            )
        return TensorFiles(blobs.path(found.expert.weights))

    def zipped(model, **saving):
        model.save_pretrained(tmp_path / "expert", **saving)
        return archive({f"run/{f.name}": f.read_bytes() for f in (tmp_path / "expert").iterdir()})

    torch.manual_seed(1)
    model = getattr(transformers, architecture).from_pretrained(folder)
    return SimpleNamespace(vlm=vlm, model=model, read=read, zipped=zipped)


def nudge(model, chosen):
    for name, parameter in model.named_parameters():
        if chosen(name):
            parameter.data = parameter.data + 0.01 * torch.randn_like(parameter)
    return model


def fine_tuned(backbone):
    return nudge(backbone.model, lambda name: "vision" not in name)


def adapted(backbone, target_modules=ATTENTION, **config):
    config = peft.LoraConfig(r=4, lora_alpha=12, target_modules=target_modules, **config)
    model = peft.get_peft_model(backbone.model, config)
    return nudge(model, lambda name: model.get_parameter(name).requires_grad)


def saved(content):
    file = io.BytesIO()
    torch.save(content, file)
    return file.getvalue()


def assert_leads_to(model, vector, vlm, tolerance=3e-5):
    for name in vlm.shapes:
        change = model.get_parameter(name).float() - vlm.anchor(name)
        stored = vector.get(name, torch.zeros_like(change)).float()
        torch.testing.assert_close(stored, change, atol=tolerance, rtol=1e-3)
    assert vector.keys() <= vlm.shapes.keys()


WHOLE = {
    "folder": lambda backbone, model: backbone.zipped(model),
    "shards": lambda backbone, model: backbone.zipped(model, max_shard_size="60KB"),
    "state dict": lambda _, model: saved(model.state_dict()),
    "wrapped": lambda _, model: saved({"model": torch.nn.DataParallel(model).state_dict()}),
    "safetensors": lambda _, model: save({n: t.clone() for n, t in model.state_dict().items()}),
}


@everywhere
@pytest.mark.parametrize("form", WHOLE)
def test_a_whole_model_becomes_its_difference(backbone, form):
    model = fine_tuned(backbone)
    assert_leads_to(model, backbone.read(WHOLE[form](backbone, model)), backbone.vlm)


LORAS = {
    "plain": {},
    "rank-stabilised": {"use_rslora": True},
    "DoRA": {"use_dora": True},
    "patterns": {"rank_pattern": {"v_proj": 2}, "alpha_pattern": {"v_proj": 5, "value": 5}},
    "biases": {"bias": "lora_only"},
    "whole modules": {"modules_to_save": ["down_proj", "transform"]},
    "embeddings": {"target_modules": ["embed_tokens", "position_embeddings"]},
}


@everywhere
@pytest.mark.parametrize("variant", LORAS)
@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::RuntimeWarning")
def test_an_adapter_becomes_what_peft_merges(backbone, variant):
    model = adapted(backbone, **LORAS[variant])
    vector = backbone.read(backbone.zipped(model))
    assert_leads_to(model.merge_and_unload(), vector, backbone.vlm)


@pytest.mark.parametrize("saved_as", [None, torch.float32])
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_rounding_is_no_change(backbone, dtype, saved_as):
    trained = backbone.vlm.lora_targets[0]
    model = nudge(backbone.model, trained.__eq__).to(dtype).to(saved_as)
    assert list(backbone.read(backbone.zipped(model))) == [trained]


def test_an_expert_may_start_from_an_export_at_another_image_size(backbone):
    model = nudge(backbone.vlm.stock()[0], lambda name: "vision" not in name)
    assert_leads_to(model, backbone.read(backbone.zipped(model)), backbone.vlm)


@everywhere
def test_a_changed_tower_is_named_or_dropped(backbone):
    model = nudge(backbone.model, lambda name: "vision" not in name or "post_layernorm.b" in name)
    upload = backbone.zipped(model)
    with pytest.raises(BadInput, match=r"post_layernorm\.bias'\. .*drop_image_tower"):
        backbone.read(upload)
    assert_leads_to(model, backbone.read(upload, drop_image_tower=True), backbone.vlm)


def test_an_adapter_on_the_tower_is_named_or_dropped(backbone):
    upload = backbone.zipped(adapted(backbone, ["qkv", "query"]))
    with pytest.raises(BadInput, match=r"vision_model\.encoder\.layers\.0\.self_attn\.qkv"):
        backbone.read(upload)
    assert all("query" in name for name in backbone.read(upload, drop_image_tower=True))


def test_an_exported_expert_is_read_back_exactly_on_its_own_backbone_only(backbone, tmp_path):
    vector = backbone.read(saved(fine_tuned(backbone).state_dict()))
    export_expert(RECIPE, vector, "sky", tmp_path / "out")
    again = backbone.read((tmp_path / "out").read_bytes())
    assert again.keys() == vector.keys()
    assert all(torch.equal(again[name], vector[name]) for name in vector)

    export_expert(RECIPE.replace(revision="r2"), vector, "sky", tmp_path / "out")
    with pytest.raises(BadInput, match="revision 'r2'"):
        backbone.read((tmp_path / "out").read_bytes())


WEIGHT = "text_encoder.encoder.layer.0.attention.self.query.weight"
MODULE = f"base_model.model.{WEIGHT.removesuffix('.weight')}"
FACTORS = {
    f"{MODULE}.lora_A.weight": torch.full((2, 32), 0.1),
    f"{MODULE}.lora_B.weight": torch.full((32, 2), 0.1),
}


def lora(factors=FACTORS, **config):
    config = json.dumps({"peft_type": "LORA", "lora_alpha": 2} | config)
    return archive({"adapter_config.json": config, "adapter_model.bin": saved(factors)})


def changed(state, name, change):
    return saved(state | {name: change(state[name])})


REFUSED = {
    "no tensors named 'W'": lambda state: save({"W": torch.eye(4)}),
    "is a 'llava' model": lambda state: archive(
        {"config.json": '{"model_type": "llava"}', "pytorch_model.bin": saved(state)}
    ),
    "cosine of -?0.0": lambda state: saved(
        {name: torch.randn_like(state[name]) for name in state if "text_encoder" in name}
    ),
    r"has shape \[31, 32\]": lambda state: changed(state, WEIGHT, lambda w: w[1:]),
    "NaN": lambda state: changed(state, WEIGHT, lambda w: w * torch.nan),
    "moved by over": lambda state: changed(state, WEIGHT, lambda w: w * 1e9),
    "quantised": lambda state: changed(state, WEIGHT, lambda w: w.to(torch.int8)),
    "they are one tensor": lambda state: changed(
        state, "text_decoder.cls.predictions.decoder.weight", lambda w: w + 0.01
    ),
    "changes nothing": saved,
    "none for this backbone takes over": lambda state: save({WEIGHT: torch.zeros(1_000_000)}),
    "without their adapter_config": lambda state: save(FACTORS),
    "trained on 'lab/other'": lambda state: lora(base_model_name_or_path="lab/other"),
    "peft_type is 'IA3'": lambda state: lora(peft_type="IA3"),
    "init_lora_weights is 'pissa'": lambda state: lora(init_lora_weights="pissa"),
    "uses lora_bias": lambda state: lora(lora_bias=True),
    "alpha_pattern holds": lambda state: lora(alpha_pattern={"(a+)+": 1}),
    "no tensor .*lora_B": lambda state: lora({f"{MODULE}.lora_A.weight": torch.ones(2, 32)}),
    "rank 1,000,000,000": lambda state: lora(
        FACTORS | {f"{MODULE}.lora_A.weight": torch.ones(1).expand(10**9, 32)}
    ),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_refusal_names_its_cause(backbone, cause):
    with pytest.raises(BadInput, match=cause):
        backbone.read(REFUSED[cause](backbone.model.state_dict()))


def test_an_adapter_that_names_this_backbone_is_taken(backbone):
    vector = backbone.read(lora(base_model_name_or_path="Lab/Tiny"))
    torch.testing.assert_close(vector[WEIGHT], torch.full((32, 32), 0.02).half())
