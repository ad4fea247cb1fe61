"""What names mean: users' text, the kinds of file, and the usual words for splits."""

import re
import unicodedata
from functools import lru_cache
from posixpath import splitext

from everlearn.datasets.rows import NamedSplit

CLIPS = {".mp4", ".m4v", ".mov", ".webm", ".mkv", ".avi"}
IMAGES = {".jpg", ".jpeg", ".png", ".webp", ".tif", ".tiff", ".bmp", ".gif", ".ppm", ".pgm"}
MEDIA = CLIPS | IMAGES | {".avif", ".heic", ".heif"}
TABLES = {".csv", ".tsv", ".xlsx", ".json", ".jsonl", ".ndjson", ".parquet"}
ARCHIVES = {".zip", ".tar", ".gz", ".tgz", ".bz2", ".xz", ".7z", ".rar"}

SPLITS: dict[str, NamedSplit] = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev"), "validation"),
    **dict.fromkeys(("test", "testing", "eval"), "test"),
}

# Databases refuse NUL, JSON refuses lone surrogates, and terminals obey escapes.
_INVISIBLE = re.compile(r"\x1b\[[0-9;]*m|[\x00-\x08\x0b-\x1f\x7f-\x9f\u200b\ufeff\ud800-\udfff]")
_SYSTEM = re.compile(
    r"(^|/)(__MACOSX/|\.(git|cache|ipynb_checkpoints|Trashes|AppleDouble)/|@eaDir/)"
    r"|(^|/)(\._[^/]*|\.DS_Store|Thumbs\.db|desktop\.ini|~\$[^/]*)$",
    re.IGNORECASE,
)


def clean(text: str) -> str:
    """One spelling for what looks the same; macOS, for one, takes accented letters apart."""
    if text.isascii() and text.isprintable():
        return text
    spaced = re.sub("[\xa0\u202f]", " ", re.sub("\r\n?", "\n", text))
    return unicodedata.normalize("NFC", _INVISIBLE.sub("", spaced))


def keyword(text: str) -> str:
    """For matching the words that we know, in any case or width."""
    return unicodedata.normalize("NFKC", text[:200]).strip().casefold()


def one_line(text: str) -> str:
    return " ".join(filter(None, map(str.strip, re.split("[\n\t]", text))))


def suffix(name: str) -> str:
    return splitext(name)[1].lower()


def is_system_file(name: str) -> bool:
    return bool(_SYSTEM.search(name))


def is_absolute(path: str) -> bool:
    return bool(re.match("/|[A-Za-z]:/", path))


def split_named(name: str) -> NamedSplit | None:
    return SPLITS.get(keyword(name))


@lru_cache(maxsize=4096)
def split_mentioned(name: str) -> NamedSplit | None:
    """The one split in a longer name, such as `seg_train`, `TestSet` or `val2014.json`."""
    words = re.findall("[A-Z]?[a-z]+|[A-Z]+", unicodedata.normalize("NFKC", name))
    splits = {split_named(re.sub("(set|data)$", "", word.lower())) for word in words} - {None}
    return splits.pop() if len(splits) == 1 else None
