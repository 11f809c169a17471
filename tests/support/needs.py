import os
import shutil

import pytest


def need(program, install):
    """The path of a program that a test needs. Without it the test skips, except in CI."""
    if not (path := shutil.which(program)):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {program}: {install}")
    return path
