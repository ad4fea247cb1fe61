"""The backbones that have been run on real weights. Others of their families work too."""

from everlearn.domain.recipe import BackboneInfo, KindName

# Speeds are the image tower's, on one core of a Zen 5 EPYC.
TESTED = [
    BackboneInfo(
        name="timm/vit_base_patch16_clip_224.openai",
        kind="classifier",
        default=True,
        parameters=150_000_000,
        image_size=224,
        licence="MIT",
        speed="54 ms an image",
    ),
    BackboneInfo(
        name="timm/ViT-B-16-SigLIP",
        kind="classifier",
        parameters=203_000_000,
        image_size=224,
        licence="Apache-2.0",
        speed="58 ms an image",
    ),
    BackboneInfo(
        name="Salesforce/blip-vqa-base",
        kind="vqa",
        default=True,
        parameters=361_000_000,
        image_size=384,
        licence="BSD-3-Clause",
        speed="149 ms an image at 224 px, in fp32",
    ),
    BackboneInfo(
        name="HuggingFaceTB/SmolVLM-256M-Instruct",
        kind="vqa",
        parameters=256_000_000,
        image_size=512,
        licence="Apache-2.0",
        speed="105 ms an image at 256 px",
    ),
]


def default_backbone(kind: KindName) -> str:
    return next(info.name for info in TESTED if info.default and info.kind == kind)
