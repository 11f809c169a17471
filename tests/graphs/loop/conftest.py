import pytest

from support.looping import Standing


@pytest.fixture
def loop(project):
    return Standing(project)
