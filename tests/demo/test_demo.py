import os
import subprocess
import sys

# A tiny backbone with random weights needs more training than the real one.
DEMO = """
from everlearn.demo import tour
from tests.tiny_vqa import SETTINGS

tour.VQA_SETTINGS = {**SETTINGS, "epochs": 12}
import everlearn.demo.__main__
"""


def test_the_demo_runs_on_a_site_of_its_own_and_leaves_nothing(
    tiny_clip, tiny_blip, tmp_path, pytestconfig
):
    env = {
        **os.environ,
        "EVERLEARN_RUNTIME": "torch",
        "EVERLEARN_DATABASE_URL": f"sqlite:///{tmp_path}/real.db",
        "TMPDIR": tmp_path,
    }
    command = [sys.executable, "-c", DEMO, "--clip", tiny_clip, "--vlm", tiny_blip]
    done = subprocess.run(
        command, env=env, cwd=pytestconfig.rootpath, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.count("It is better at") == 3
    assert done.stdout.count("Rolled back") == 2
    assert not [*tmp_path.rglob("real.db"), *tmp_path.rglob("service.log")]
