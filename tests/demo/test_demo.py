import os
import subprocess
import sys


def demo(*arguments, **env):
    command = [sys.executable, "-m", "everlearn.demo", *arguments]
    env = {**os.environ, "EVERLEARN_RUNTIME": "torch", **env}
    return subprocess.run(command, env=env, capture_output=True, text=True)


def test_the_demo_runs_on_a_site_of_its_own_and_leaves_nothing(tiny_clip, tiny_blip, tmp_path):
    real_site = f"sqlite:///{tmp_path}/real.db"
    done = demo(
        "--clip", tiny_clip, "--vlm", tiny_blip, EVERLEARN_DATABASE_URL=real_site, TMPDIR=tmp_path
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.count("It is better at") == 3
    assert done.stdout.count("Rolled back") == 2
    assert not list(tmp_path.rglob("*.db"))
