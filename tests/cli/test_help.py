import subprocess
import sys

import pytest
import typer

from everlearn.cli import app


def commands(group, *above):
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from commands(command, *above, name)
        else:
            yield " ".join([*above, name]), command


COMMANDS = dict(commands(typer.main.get_command(app)))


def test_help_imports_nothing_slow():
    command = [sys.executable, "-X", "importtime", "-m", "everlearn.cli", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in loaded
    assert not {"pydantic", "httpx", "numpy", "torch", "sqlalchemy", "fastapi"} & loaded


@pytest.mark.parametrize("name", sorted(COMMANDS.keys() - {"serve", "worker"}))
def test_every_command_that_ends_takes_json(name):
    assert any("--json" in parameter.opts for parameter in COMMANDS[name].params)
