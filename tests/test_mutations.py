"""Damaged files of every format give an array or a clear error: no panic, hang or huge allocation."""

import os
import subprocess
import sys

import pytest
from samples import WRITERS

MUTATE = """
import pathlib, random, resource, sys
import voxlane as vl

resource.setrlimit(resource.RLIMIT_AS, (3 << 30, 3 << 30))
WORDS = [b"\\0" * 4, b"\\xff" * 4, b"\\xff\\xff\\xff\\x7f", b"\\x7f\\xff", b"999999999999", b"-1", b"\\n"]
refused = 0
for sample in sorted(pathlib.Path(sys.argv[1]).iterdir()):
    vl.read(sample)
    files = sorted(path for path in [sample, *sample.rglob("*")] if path.is_file())
    for seed in range(int(sys.argv[2])):
        chance = random.Random(seed)
        whole = (file := chance.choice(files)).read_bytes()
        data = bytearray(whole)
        for _ in range(chance.randint(1, 3)):
            at, word = int(len(data) * chance.random() ** 2), chance.choice([*WORDS, chance.randbytes(1)])
            data[at : at + chance.choice([0, 1, len(word), len(word), len(word), len(data)])] = word
        file.write_bytes(data)
        print(sample.name, seed, flush=True)
        try:
            image = vl.open(sample)
            image[(slice(32),) * image.ndim]
        except (ValueError, OSError) as error:
            assert sample.name in str(error), error
            refused += 1
        file.write_bytes(whole)
assert refused > 20
"""


@pytest.mark.skipif(sys.platform != "linux", reason="it limits the address space")
@pytest.mark.parametrize("formats", WRITERS)
def test_mutated_files(formats, tmp_path):
    WRITERS[formats](tmp_path)
    rounds = int(200 * float(os.environ.get("VOXLANE_TEST_SCALE", "1")))
    few_threads = {**os.environ, "VOXLANE_THREADS": "2", "OPENBLAS_NUM_THREADS": "1", "MALLOC_ARENA_MAX": "2"}
    command = [sys.executable, "-c", MUTATE, tmp_path, str(rounds)]
    done = subprocess.run(command, env=few_threads, capture_output=True, text=True, timeout=300)
    assert (done.returncode, done.stderr) == (0, ""), done.stdout[-40:]
