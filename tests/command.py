"""Runs the `voxlane` command: the binary that VOXLANE_BIN names, or else the installed package."""

import os
import subprocess
import sys
from pathlib import Path

BINARY = os.environ.get("VOXLANE_BIN")
COMMAND = [str(Path(BINARY).resolve())] if BINARY else [sys.executable, "-m", "voxlane"]


def voxlane(folder, line, *more, status=0):
    """Run the words of `line`, and `more`, in `folder`, and check the exit status."""
    words = [*COMMAND, *line.split(), *map(str, more)]
    done = subprocess.run(words, cwd=folder, capture_output=True, encoding="utf-8", timeout=120, check=False)
    assert done.returncode == status, done.stderr
    return done


def contents(folder):
    """Every file in `folder`, hidden ones too, with its bytes."""
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def refused(folder, line, status, *phrases):
    """Check that `line` fails with a message that holds `phrases`, and changes no file."""
    before = contents(folder)
    done = voxlane(folder, line, status=status)
    assert done.stdout == ""
    assert done.stderr.startswith("error: ")
    for phrase in phrases:
        assert phrase in done.stderr, done.stderr
    assert contents(folder) == before
