"""Decides where an upload's labels come from, its manifests or its folders, and reads them."""

from collections.abc import Collection, Mapping

from everlearn.datasets import columns, folders
from everlearn.datasets.contents import Contents
from everlearn.datasets.layouts import check_asked, layout_of, spare_columns
from everlearn.datasets.lookup import Lookup
from everlearn.datasets.manifests import Manifest
from everlearn.datasets.rows import Media, Notes, Row
from everlearn.datasets.vqa_sets import as_plain_rows
from everlearn.domain.edits import ReadOptions
from everlearn.domain.recipe import KindName
from everlearn.domain.text import some

Places = Mapping[Media, folders.Place]
UNUSED = "No row of a manifest uses it."


def read_rows(
    contents: Contents, kind: KindName, options: ReadOptions, known: Collection[str], notes: Notes
) -> tuple[list[Row], dict[str, str]]:
    """The rows in the upload's own order, and the labels' descriptions."""
    tables = as_plain_rows(contents.tables, notes) if kind == "vqa" else contents.tables
    check_asked(options, kind, tables)
    lookup = Lookup(contents.media)
    usable = [media for media in contents.media if not media.problem]
    places = folders.places([media for media in usable if not media.embedded], known)

    manifests: list[Manifest] = []
    descriptions: dict[str, str] = {}
    for table in tables:
        manifest = Manifest(table, layout_of(table, kind, options, lookup))
        described = manifest.descriptions()
        descriptions |= described
        if "samplesubmission" in columns.plain(table.file.rpartition("/")[2]):
            notes.skip(table.name, "It is a competition's sample, whose labels are made up.")
        elif not table.rows:
            notes.skip(table.name, "It has no rows.")
        elif manifest.layout["image"]:
            manifests.append(manifest)
        elif not described:
            notes.skip(table.name, "It is not a manifest: no column names images or clips.")

    # Folders like images/ are no labels, so beside a manifest it takes two to be believed.
    labels = {place.label for place in places.values()} - {""}
    doubted = bool(manifests) or contents.unread_tables or not all(t.rows for t in tables)
    has_label_folders = kind == "classifier" and (len(labels) > 1 or not doubted)
    if not has_label_folders and not any(manifest.has_targets for manifest in manifests):
        for manifest in manifests:
            _guess_targets(manifest, kind, notes)

    labelled = [manifest for manifest in manifests if manifest.has_targets]
    rows = [row for manifest in labelled for row in manifest.rows(lookup, places, notes)]
    from_folders = has_label_folders and not any(media.named for media in usable)
    for manifest in manifests:
        if manifest.has_targets:
            continue
        if from_folders and any(manifest.layout[r] for r in ("split", "group", "split_by")):
            rows += manifest.rows(lookup, places, notes)
        else:
            notes.skip(manifest.table.name, _lacks_targets(manifest, kind))
    if from_folders:
        taken = {row.media for row in rows}
        rows += _of_folders([media for media in usable if media not in taken], places, notes)
    for media in contents.media:
        if media.problem or not (from_folders or media.named):
            notes.skip(media.name, media.problem or UNUSED)
    return rows, descriptions


def _guess_targets(manifest: Manifest, kind: KindName, notes: Notes) -> None:
    """The one column that is left holds the labels. With several left, the user must say."""
    table, layout = manifest.table, manifest.layout
    role = "label" if kind == "classifier" else "answer" if layout["question"] else "question"
    spare = [c for c in spare_columns(table, layout) if not columns.is_bookkeeping(c)]
    if len(spare) > 1 and (role != "answer" or "question_id" not in spare):
        raise columns.ambiguous(role, spare, table.name)
    if len(spare) == 1 and role == "label":
        layout["label"] = spare
        message = f"The labels were taken from the column {some(spare)}."
        notes.find("guessed_column", message, [table.name])


def _lacks_targets(manifest: Manifest, kind: KindName) -> str:
    lacking = "label" if kind == "classifier" else "answer"
    if kind == "vqa" and not manifest.layout["question"]:
        lacking = "question"
    return (
        f"None of its columns ({some(manifest.table.columns, 20)}) is known to hold the "
        f"{lacking}. If one does, name it with `{lacking}_column`."
    )


def _of_folders(media: list[Media], places: Places, notes: Notes) -> list[Row]:
    rows, deep = [], []
    for item in media:
        place = places.get(item, folders.Place())
        if place.label:
            rows.append(Row(item.name, item, place.label, place.split))
            deep += [item.name] if place.deep else []
        else:
            notes.skip(item.name, "It is not in a label's folder, as train/cat/1.jpg is.")
    notes.find(
        "subfolders",
        "Images in a folder below their label's: {}. They took the outer folder's name.",
        deep,
    )
    return rows
