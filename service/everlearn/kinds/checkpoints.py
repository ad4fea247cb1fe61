"""Reads uploaded weights without trusting them: sizes first, then shapes, then values."""

import json
import pickle
import shutil
import zipfile
import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatch
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

import torch
from safetensors import SafetensorError, safe_open

from everlearn.domain.errors import BadInput
from everlearn.domain.limits import MIB
from everlearn.domain.text import some

Shape = tuple[int, ...]

WEIGHTS = ("*.safetensors", "*.pth", "*.pt", "*.bin", "*.ckpt")
TRAINER_STATE = ("training_args.bin", "optimizer*", "scheduler.*", "scaler.*", "rng_state*")
# What `save_pretrained` and our exports write beside the weights.
SIDECARS = (
    *("*config.json", "*.index.json", "tokenizer*", "*_tokens*.json", "vocab.*", "merges.txt"),
    *("chat_template.*", "trainer_state.json", "README.md", "everlearn.json", *TRAINER_STATE),
)
SIDECAR_BYTES = 16 * MIB
# Where training scripts put the weights, beside their optimiser's state.
STATE_KEYS = ("model_state_dict", "state_dict", "model")
FORMS = "Send safetensors, a file written by torch.save, or a zip that holds one of them."


@dataclass
class Checkpoint:
    """Named tensors that stay on disk until they are asked for."""

    shapes: dict[str, Shape] = field(default_factory=dict)
    # Of safetensors, its metadata; of a torch.save file, the strings beside the weights.
    metadata: dict[str, str] = field(default_factory=dict)
    configs: dict[str, dict[str, Any]] = field(default_factory=dict)  # by file name
    members: frozenset[str] = frozenset()  # of a zip: the names that belong to the checkpoint
    _readers: dict[str, Callable[[], torch.Tensor]] = field(default_factory=dict)

    def tensor(self, name: str, shape: Sequence[int]) -> torch.Tensor:
        """In its stored dtype, and finite. A wrong shape is refused before anything is read."""
        if name not in self.shapes:
            raise BadInput(
                f"The checkpoint has no tensor {name!r}; it has {some(self.shapes)}.",
                code="bad_checkpoint",
            )
        if self.shapes[name] != tuple(shape):
            raise BadInput(
                f"Tensor {name!r} has shape {list(self.shapes[name])} where this backbone needs "
                f"{list(shape)}. Send an expert that was trained on this model's backbone.",
                code="wrong_shape",
            )
        tensor = self._readers[name]()
        if not tensor.float().isfinite().all():
            raise BadInput(
                f"Tensor {name!r} holds NaN or infinity, so its training diverged. "
                "Train it again with a lower learning rate.",
                code="not_finite",
            )
        return tensor


def open_checkpoint(file: Path, scratch: Path, max_bytes: int) -> Checkpoint:
    """Open a bare file, or find the weights in a zip and copy them into `scratch`.

    `max_bytes` is the most that weights for this backbone could take, optimiser state included.
    """
    checkpoint = Checkpoint()
    try:
        if _is_zip(file) and not _is_torch_save(file):
            with zipfile.ZipFile(file) as bundle:
                _read_bundle(bundle, scratch, max_bytes, checkpoint)
        else:
            _read_file(file, max_bytes, checkpoint)
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError) as error:
        raise _unreadable(f"The zip is damaged ({error}). Make it again.") from error
    if not checkpoint.shapes:
        raise _unreadable("The checkpoint holds no tensors. Save the model's state_dict().")
    return checkpoint


def _read_bundle(bundle: zipfile.ZipFile, scratch: Path, max_bytes: int, into: Checkpoint) -> None:
    entries = {PurePosixPath(e.filename.replace("\\", "/")): e for e in bundle.infolist()}
    folder = _weights_folder([path for path, entry in entries.items() if not entry.is_dir()])
    files = {path.name: entry for path, entry in entries.items() if path.parent == folder}
    shards = [files[name] for name in _shards(bundle, files)]
    _check_size(sum(shard.file_size for shard in shards), max_bytes)
    for number, shard in enumerate(shards):
        copy = scratch / f"shard-{number}"
        with _open_member(bundle, shard) as source, copy.open("wb") as target:
            shutil.copyfileobj(source, target, MIB)
        _read_file(copy, max_bytes, into)
    into.configs = {
        name: _read_json(bundle, files[name])
        for name in ("config.json", "adapter_config.json")
        if name in files
    }
    sidecars = [entry for name, entry in files.items() if _matches(name, SIDECARS)]
    into.members = frozenset(entry.filename for entry in (*shards, *sidecars))


def _weights_folder(paths: Sequence[PurePosixPath]) -> PurePosixPath:
    """The outermost, since a trainer keeps earlier checkpoints in folders below the last."""
    folders = {path.parent for path in paths if _is_weights(path.name)}
    if not folders:
        raise _unreadable(f"The zip holds no weights ({', '.join(WEIGHTS)}). {FORMS}")
    depth = min(len(folder.parts) for folder in folders)
    outermost = sorted(str(folder) for folder in folders if len(folder.parts) == depth)
    if len(outermost) > 1:
        raise _unreadable(f"The zip holds weights in {some(outermost)}. Send one of them.")
    return PurePosixPath(outermost[0])


def _shards(bundle: zipfile.ZipFile, files: Mapping[str, zipfile.ZipInfo]) -> list[str]:
    for index in ("model.safetensors.index.json", "pytorch_model.bin.index.json"):
        if index in files:
            places = _read_json(bundle, files[index]).get("weight_map")
            if not isinstance(places, dict):
                raise _unreadable(f"{index} has no weight_map. Save the model again.")
            shards = sorted(set(map(str, places.values())))
            if missing := [shard for shard in shards if shard not in files]:
                raise _unreadable(f"The zip lacks {some(missing)}. Zip the whole folder.")
            return shards
    weights = sorted(filter(_is_weights, files))
    weights = [name for name in weights if name.endswith(".safetensors")] or weights
    if len(weights) > 1 or fnmatch(weights[0], "*-?????-of-?????.*"):
        raise _unreadable(
            f"The zip holds {some(weights)} and no index of shards. "
            "Send one file of weights, or the whole save_pretrained folder."
        )
    return weights


def _open_member(bundle: zipfile.ZipFile, entry: zipfile.ZipInfo) -> Any:
    # bzip2 and LZMA inflate without bound within one read.
    encrypted = entry.flag_bits & 1
    if encrypted or entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise _unreadable(
            f"{entry.filename!r} is encrypted or unusually compressed. Send a plain zip."
        )
    return bundle.open(entry)


def _read_json(bundle: zipfile.ZipFile, entry: zipfile.ZipInfo) -> dict[str, Any]:
    _check_size(entry.file_size, SIDECAR_BYTES, entry.filename)
    try:
        with _open_member(bundle, entry) as member:
            return {**json.loads(member.read(SIDECAR_BYTES))}
    except (ValueError, TypeError, RecursionError) as error:
        raise _unreadable(f"{entry.filename!r} is not a JSON object. Save it again.") from error


def _read_file(file: Path, max_bytes: int, into: Checkpoint) -> None:
    _check_size(file.stat().st_size, max_bytes)
    if _is_zip(file):
        _read_torch_save(file, max_bytes, into)
        return
    try:
        opened = safe_open(file, "pt")
    except SafetensorError as error:
        if _starts_with(file, b"\x80"):
            raise _unsafe("is a bare pickle") from error
        raise _unreadable(f"The checkpoint cannot be read ({error}). {FORMS}") from error
    into.metadata |= opened.metadata() or {}
    for name in opened.keys():  # noqa: SIM118 (it cannot be iterated)
        into.shapes[name] = tuple(opened.get_slice(name).get_shape())
        into._readers[name] = partial(opened.get_tensor, name)


def _read_torch_save(file: Path, max_bytes: int, into: Checkpoint) -> None:
    with zipfile.ZipFile(file) as bundle:
        records = bundle.infolist()
    _check_size(sum(record.file_size for record in records), max_bytes)
    mappable = all(record.compress_type == zipfile.ZIP_STORED for record in records)
    try:
        saved = torch.load(file, map_location="cpu", weights_only=True, mmap=mappable)
    except pickle.UnpicklingError as error:
        raise _unsafe("holds Python objects other than tensors") from error
    except Exception as error:  # a damaged pickle can raise anything
        raise _unreadable(f"torch cannot read the checkpoint as weights. {FORMS}") from error
    if not isinstance(saved, dict):
        raise _unreadable(f"The checkpoint holds a {type(saved).__name__}. Save a state_dict().")
    into.metadata |= {str(key): text for key, text in saved.items() if isinstance(text, str)}
    state = next((saved[key] for key in STATE_KEYS if isinstance(saved.get(key), dict)), saved)
    for name, tensor in state.items():
        if not isinstance(tensor, torch.Tensor):
            continue
        unusual = tensor.is_meta or tensor.is_quantized or tensor.is_nested or tensor.is_complex()
        if unusual or tensor.layout != torch.strided:
            raise _unreadable(f"Tensor {name!r} is not a plain array. Save dense real weights.")
        into.shapes[str(name)] = tuple(tensor.shape)
        into._readers[str(name)] = tensor.detach


def _is_zip(file: Path) -> bool:
    return _starts_with(file, b"PK\x03\x04")


def _is_torch_save(file: Path) -> bool:
    with zipfile.ZipFile(file) as bundle:
        return any(name.partition("/")[2] == "data.pkl" for name in bundle.namelist())


def _starts_with(file: Path, magic: bytes) -> bool:
    with file.open("rb") as opened:
        return opened.read(len(magic)) == magic


def _is_weights(name: str) -> bool:
    # macOS adds a "._" twin of each file.
    return _matches(name, WEIGHTS) and not _matches(name, ("._*", *TRAINER_STATE))


def _matches(name: str, patterns: Sequence[str]) -> bool:
    return any(fnmatch(name, pattern) for pattern in patterns)


def _check_size(size: int, max_bytes: int, what: str = "The checkpoint") -> None:
    if size > max_bytes:
        raise BadInput(
            f"{what} takes {size:,} bytes, and none for this backbone takes over {max_bytes:,}. "
            "Send the expert's weights alone, trained on this model's backbone.",
            code="absurd_size",
        )


def _unreadable(message: str) -> BadInput:
    return BadInput(message, code="bad_checkpoint")


def _unsafe(cause: str) -> BadInput:
    return BadInput(
        f"The checkpoint {cause}, and loading it could run code. "
        "Save only the state_dict(), with safetensors or a current torch.save.",
        code="unsafe_pickle",
    )
