import shutil

import pytest

from nextleg.orchestrator.config.settings import user_settings_path


@pytest.fixture(autouse=True)
def programs(monkeypatch, tmp_path):
    """The only folder on PATH. It holds git, and no agent program."""
    folder = tmp_path / "bin"
    folder.mkdir()
    (folder / "git").symlink_to(shutil.which("git"))
    monkeypatch.setenv("PATH", str(folder))
    return folder


@pytest.fixture
def ours(tmp_path):
    """The path of a repository's settings."""
    (tmp_path / "repo/.git").mkdir(parents=True)
    return tmp_path / "repo/nextleg.toml"


@pytest.fixture
def users(tmp_path):
    path = user_settings_path()
    assert path.is_relative_to(tmp_path)
    path.parent.mkdir(parents=True)
    return path
