import shlex

import pytest

from rulemill.cli import main


@pytest.fixture
def run(capsys):
    def run(line, status=0):
        with pytest.raises(SystemExit) as stop:
            main(shlex.split(line))
        result = capsys.readouterr()
        assert stop.value.code == status, result.err
        return result

    return run
