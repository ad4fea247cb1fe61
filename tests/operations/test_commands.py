import json
import socket

import pytest
from typer.testing import CliRunner

from everlearn.cli import app
from everlearn.cli.output import ExitCode


@pytest.fixture
def stock(open_site):
    return open_site("sqlite+folder")


def run(data_dir, *words, status=0):
    done = CliRunner().invoke(app, [*map(str, words), "--data-dir", str(data_dir)])
    assert done.exit_code == status, done.output + repr(done.exception)
    return done


def test_keys_are_made_listed_and_revoked(stock):
    here = stock.settings.data_dir
    stock.model()
    made = run(here, "keys", "create", "line", "--scope", "teach", "--model", "leaves")
    secret = made.stdout.strip()
    key = stock.registry.keys.find(secret)
    assert (key.name, key.scopes, key.model) == ("line", ("teach",), "leaves")
    run(here, "keys", "create", "line", status=ExitCode.CONFLICT)
    run(here, "keys", "create", "other", "--model", "missing", status=ExitCode.NOT_FOUND)
    listed = run(here, "keys", "list", "--json").stdout
    assert [key["name"] for key in json.loads(listed)] == ["line"] and secret not in listed
    assert "leaves" in run(here, "keys", "list").stdout
    assert "last key" in run(here, "keys", "revoke", "line").stderr
    assert stock.registry.keys.find(secret) is None


def test_backup_restore_prune_and_verify_report_and_set_their_exit_codes(stock, tmp_path):
    here, model = stock.settings.data_dir, stock.model()
    blobs = [stock.learn(model) for _ in range(3)]
    assert "21 blobs" in run(here, "backup", tmp_path / "backup").stdout
    assert "21 blobs" in run(tmp_path / "new", "restore", tmp_path / "backup").stdout
    run(tmp_path / "new", "restore", tmp_path / "backup", status=ExitCode.CONFLICT)
    assert "No version" in run(here, "prune").stdout
    pruned = json.loads(run(here, "prune", "--keep", 1, "--json").stdout)
    assert pruned["versions"] == {"leaves": [1]}
    run(here, "verify")
    stock.damage(max(blobs[2]))
    assert max(blobs[2]) in run(here, "verify", status=ExitCode.FAILED).stdout


@pytest.mark.parametrize("words", [["verify"], ["prune"], ["backup", "b"], ["keys", "list"]])
def test_a_mistyped_folder_is_not_taken_for_an_empty_site(tmp_path, words):
    assert "no site" in run(tmp_path / "typo", *words, status=ExitCode.NOT_FOUND).stderr
    assert not (tmp_path / "typo").exists()


def test_the_service_does_not_run_off_loopback_without_keys(tmp_path):
    refused = run(tmp_path, "serve", "--host", "0.0.0.0", status=ExitCode.DENIED)
    assert "everlearn keys create" in refused.stderr


def test_a_port_that_is_taken_is_named(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        refused = run(tmp_path, "serve", "--port", port, status=ExitCode.BAD_INPUT)
    assert str(port) in refused.stderr and "--port" in refused.stderr
