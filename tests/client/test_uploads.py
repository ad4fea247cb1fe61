import io
import os
import tarfile
import tracemalloc

import pytest
from PIL import ExifTags, Image

from everlearn.client import BadInput, media
from everlearn.client.uploads import Upload


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder


def unpacked(upload):
    body = b"".join(upload)
    assert len(body) == upload.size
    with tarfile.open(fileobj=io.BytesIO(body)) as bundle:
        return {member.name: bundle.extractfile(member).read() for member in bundle}


def test_a_folder_arrives_whole_but_for_hidden_files_which_are_named(tmp_path, caplog):
    files = {"猫/1.png": b"a" * 700, f"{'long' * 40}/empty": b"", "big": os.urandom(3 * 2**20)}
    write(tmp_path, {**files, ".env": b"secret", ".git/config": b"secret"})
    assert unpacked(Upload.of(tmp_path)) == files
    (warning,) = caplog.messages
    assert ".env" in warning


def test_the_same_files_give_the_same_bytes(tmp_path):
    first = Upload.of(write(tmp_path / "a", {"x/1": b"1", "y/2": b"2"}))
    second = Upload.of(write(tmp_path / "b", {"y/2": b"2", "x/1": b"1"}))
    os.utime(tmp_path / "b/x/1", (0, 0))
    assert b"".join(first) == b"".join(first) == b"".join(second)


def test_a_folder_of_only_images_keeps_its_name_as_their_label(tmp_path):
    assert unpacked(Upload.of(write(tmp_path / "cat", {"1.png": b"1"}))) == {"cat/1.png": b"1"}


def test_a_large_folder_streams_in_little_memory(tmp_path):
    with (tmp_path / "large").open("wb") as file:
        file.truncate(200 * 2**20)
    seen = []
    tracemalloc.start()
    sent = sum(map(len, Upload.of(tmp_path, seen.append)))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert sent > 200 * 2**20
    assert peak < 10 * 2**20
    assert seen[0].fraction < 0.1
    assert seen[-1].fraction == 1


@pytest.mark.parametrize("size", [1, 5000])
def test_a_file_that_changes_is_never_sent_to_its_end(tmp_path, size):
    upload = Upload.of(write(tmp_path, {"a/1": bytes(2000)}))
    write(tmp_path, {"a/1": bytes(size)})
    with pytest.raises(BadInput, match="changed"):
        next(iter(upload))


def test_links_are_followed_but_not_in_circles(tmp_path):
    write(tmp_path, {"elsewhere/1.png": b"1", "data/dog/2.png": b"2"})
    (tmp_path / "data/cat").symlink_to(tmp_path / "elsewhere")
    assert unpacked(Upload.of(tmp_path / "data")) == {"cat/1.png": b"1", "dog/2.png": b"2"}
    (tmp_path / "data/dog/up").symlink_to(tmp_path / "data")
    with pytest.raises(BadInput, match="links back"):
        Upload.of(tmp_path / "data")


def test_a_broken_link_is_named_rather_than_skipped(tmp_path):
    (tmp_path / "lost.png").symlink_to(tmp_path / "nowhere")
    with pytest.raises(BadInput, match=r"lost\.png"):
        Upload.of(tmp_path)


def test_an_empty_path_is_not_the_current_folder():
    with pytest.raises(BadInput, match="no file or folder"):
        Upload.of("")


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "L", "P", "CMYK", "I;16", "F"])
def test_a_pil_image_is_sent_upright_and_without_loss(mode):
    image = Image.linear_gradient("L").resize((8, 4)).convert(mode)
    image.getexif()[ExifTags.Base.Orientation] = 6
    sent = Image.open(io.BytesIO(media.read(image)))
    assert sent.mode == mode
    assert sent.tobytes() == image.transpose(Image.Transpose.ROTATE_270).tobytes()
