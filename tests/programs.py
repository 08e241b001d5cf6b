"""Programs that tests run. One that is missing is skipped, except in CI."""

import os
import shutil

import pytest


def find_program(*names, folders=()):
    path = os.pathsep.join([*map(str, folders), os.environ.get("PATH", "")])
    for name in names:
        if found := shutil.which(name, path=path):
            return found
    stop = pytest.fail if os.environ.get("RULEMILL_REQUIRE_PROGRAMS") == "1" else pytest.skip
    stop(f"{names[0]} is not installed")
