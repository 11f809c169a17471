import pytest

from nextleg.orchestrator.config.settings import read_settings
from nextleg.orchestrator.contract.errors import InputError


def test_only_the_user_brings_servers_and_skills(ours, users):
    own = 'mcp_files = "servers.json"\nskills = "."'
    ours.write_text(own + '\nagent = "cmd:theirs"')
    users.write_text(own)
    with pytest.raises(InputError, match=r"nextleg.toml:1: there is no file .*servers.json"):
        read_settings(ours.parent)
    users.with_name("servers.json").touch()
    settings = read_settings(ours.parent)
    assert settings.options.mcp_files == [str(users.with_name("servers.json"))]
    assert settings.options.skills == [str(users.parent)]
    assert "Ignoring agent, mcp_files, skills in" in settings.notices[0]
