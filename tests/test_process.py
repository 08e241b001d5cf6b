"""The process survives threads that come and go, and ends cleanly."""

import subprocess
import sys

import pytest

THREADS = """
import threading, time, numpy, rulemill

def request():
    x = numpy.arange(50.0)
    print(len(rulemill.SR4FitRegressor().fit(x[:, None], x).predict(x[:, None])))

for _ in range(4):
    thread = threading.Thread(target=request)
    thread.start(); thread.join(); time.sleep(0.05)
"""
HALF_READ = """
import sys
from rulemill.files import ReadOptions
from rulemill.files.read import DataFile

batches = DataFile(sys.argv[1], ReadOptions(encoding=sys.argv[2])).stream([], carry=["b"])
print(next(batches)[1]["b"][0].as_py() == "café")
"""


def run(script, *arguments):
    command = [sys.executable, "-c", script, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=True, timeout=60).stdout


def test_first_use_on_a_thread_that_then_ends():
    assert run(THREADS).split() == ["50"] * 4


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8"])
def test_exit_with_a_file_half_read(tmp_path, encoding):
    (tmp_path / "t.csv").write_text("a,b\n" + "1.5,café\n" * 4_000_000, encoding)
    for _ in range(2):
        assert run(HALF_READ, tmp_path / "t.csv", encoding).strip() == "True"
