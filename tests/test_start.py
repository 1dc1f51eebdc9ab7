"""How the package and the command start, and the shells' completions."""

import ast
import functools
import graphlib
import shutil
import signal
import subprocess
import sys
from importlib.util import resolve_name
from pathlib import Path

import numpy as np
import pytest
from command import voxlane
from process import python

import voxlane as vl


@pytest.mark.parametrize("words", [["info", "a.nii.gz"], ["--help"], ["local", "--help"]])
def test_the_command_imports_only_the_extension(tmp_path, words):
    vl.write(tmp_path / "a.nii.gz", np.zeros((4, 5, 6), "i2"))
    command = [sys.executable, "-X", "importtime", "-m", "voxlane", *words]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    modules = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert {name for name in modules if name.startswith(("numpy", "voxlane"))} == {"voxlane", "voxlane._native"}
    assert done.stdout


@pytest.mark.parametrize("module", ["signal", "voxlane._native"])
def test_ctrl_c_while_the_command_starts_prints_nothing(module):
    code = f"""
import _signal, sys
from voxlane.__main__ import main
sys.modules.pop("signal", None)
sys.addaudithook(lambda event, args: event == "import" and args[0] == {module!r} and _signal.raise_signal(2))
sys.exit(main())
"""
    done = subprocess.run([sys.executable, "-c", code, "devices"], capture_output=True, text=True, check=False)
    assert (done.stdout, done.stderr) == ("", "")
    assert done.returncode in ({130, 3} if sys.platform == "win32" else {130, -signal.SIGINT})


def test_every_public_name_is_there_before_its_first_use():
    fresh = functools.partial(python, is_loaded=False)
    assert fresh("print(sorted(set(dir(vl)) - {n for n in dir(vl) if n[0] == '_'}))") == str(sorted(vl.__all__))
    assert fresh("from voxlane import *\nprint(local is vl.local, ndimage.__name__)") == "True voxlane.ndimage"
    assert fresh("import voxlane.ndimage\nprint(vl.__version__, vl.read.__name__)") == f"{vl.__version__} read"
    with pytest.raises(AttributeError, match="module 'voxlane' has no attribute 'locall'"):
        _ = vl.locall


def test_no_modules_import_each_other():
    """A pickle may name any module first, and threads that import a circle from two ends see half a module."""
    root = Path(vl.__file__).parent
    imports = {}
    for path in root.rglob("*.py"):
        *package, stem = path.relative_to(root.parent).with_suffix("").parts
        own = imports[".".join(package if stem == "__init__" else [*package, stem])] = set()
        for node in ast.parse(path.read_text("utf-8")).body:
            if isinstance(node, ast.ImportFrom) and node.level:
                source = resolve_name("." * node.level + (node.module or ""), ".".join(package))
                own.update([source] if node.module else (f"{source}.{alias.name}" for alias in node.names))
    order = list(graphlib.TopologicalSorter(imports).static_order())
    assert order.index("voxlane._native") < order.index("voxlane._local") < order.index("voxlane._api")


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish", "powershell", "elvish"])
def test_each_shell_gets_the_commands_and_flags(tmp_path, shell):
    script = voxlane(tmp_path, f"completions {shell}").stdout
    assert "watershed" in script
    assert "max-distance" in script


@pytest.mark.skipif(sys.platform == "win32" or not shutil.which("bash"), reason="needs bash")
@pytest.mark.parametrize(("line", "expected"), [("wat", "watershed"), ("local --radi", "--radius")])
def test_bash_completes(tmp_path, line, expected):
    (tmp_path / "script").write_text(voxlane(tmp_path, "completions bash").stdout)
    words = ["voxlane", *line.split()]
    ask = f"COMP_WORDS=({' '.join(words)}); COMP_CWORD={len(words) - 1}; _voxlane voxlane {words[-1]} {words[-2]}"
    code = f"source ./script; {ask}; echo ${{COMPREPLY[@]}}"
    assert subprocess.check_output(["bash", "-c", code], cwd=tmp_path, text=True).strip() == expected
