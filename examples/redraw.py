"""Run the examples, and put their pictures into the manual: ``python examples/redraw.py [NAME ...]``."""

import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image

FOLDER = Path(__file__).resolve().parent
PICTURES = FOLDER.parent / "docs" / "pictures"
EXAMPLES = sorted({path.stem for path in FOLDER.glob("*.py")} - {"plotting", "redraw", "synthetic"})


def redraw(name: str) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        subprocess.run([sys.executable, FOLDER / f"{name}.py"], cwd=scratch, check=True)
        with Image.open(Path(scratch, f"{name}.png")) as picture:
            picture.convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=1).save(
                PICTURES / f"{name}.png", optimize=True
            )


if __name__ == "__main__":
    for example in sys.argv[1:] or EXAMPLES:
        redraw(example)
