import pytest

from nextleg.orchestrator.cluster.servers import running_servers
from nextleg.orchestrator.contract.errors import InputError
from support.cluster import Cluster


@pytest.fixture(scope="session")
def running():
    try:
        with running_servers() as servers:
            yield servers
    except InputError as error:
        pytest.exit(str(error), returncode=2)


@pytest.fixture
def servers(running, no_real_provider, monkeypatch):
    for name, value in running.environment.items():
        monkeypatch.setenv(name, value)
    return running


@pytest.fixture
def cluster(project, servers):
    cluster = Cluster(project, servers)
    yield cluster
    cluster.close()
