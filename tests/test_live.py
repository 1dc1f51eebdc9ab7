"""Frames that come one after another, from an iterator or on standard input."""

import os
import signal
import subprocess
import threading
from contextlib import contextmanager

import numpy as np
import pytest
from command import COMMAND, voxlane
from numpy.testing import assert_array_equal, assert_equal

import voxlane as vl

VIDEO = vl.simulate_beads((80, 120), [[(40, 40 + 3 * t, 3)] for t in range(12)])
SPOTS = vl.Pipeline().crop([0, 8], [0, 30], 70, 80).gaussian(1).threshold(135).blobs()
CHAIN = "version = 1\n[[step]]\nop = 'threshold'\nvalue = 150\n[[step]]\nop = 'blobs'\nkeep = 1\n"
LINES = ["frames {} -p chain.toml", "beads {} --center 40,40 -w 48 --follow"]
RAW = "--shape 80,120 --dtype u8 --device cpu"


class Camera:
    """Fills one buffer again and again."""

    def __init__(self):
        self.taken = 0

    def __iter__(self):
        buffer = np.empty_like(VIDEO[0])
        for frame in VIDEO:
            buffer[:] = frame
            self.taken += 1
            yield buffer


def joined(tables):
    return {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}


@pytest.mark.parametrize(
    "job", [SPOTS.run, lambda frames, **more: vl.track_beads(frames, (40, 40), 48, follow=True, **more)]
)
def test_rows_come_before_the_next_frame_is_taken(job, device):
    camera, tables = Camera(), []
    for number, table in enumerate(job(camera, device=device)):
        assert camera.taken == number + 1
        assert set(table["frame"]) == {number}
        tables.append(table)
    assert_equal(joined(tables), job(VIDEO, device=device))
    assert list(job(iter([]))) == []


def test_items_may_be_stacks_or_images_and_results_frames(device):
    assert_equal(
        joined(list(SPOTS.run(iter(np.split(VIDEO, [1, 1, 5])), device=device))), SPOTS.run(VIDEO, device=device)
    )
    colour = VIDEO.reshape(6, 2, 80, 120)
    parts = (vl.Image(part, "tcyx", (1,) * 4) for part in np.split(colour, 3))
    assert_equal(
        joined(list(SPOTS.run(parts, device=device))), SPOTS.run(vl.Image(colour, "tcyx", (1,) * 4), device=device)
    )
    for steps in [vl.Pipeline(), vl.Pipeline().gaussian(1)]:
        assert_array_equal(list(steps.run(Camera(), device=device)), steps.run(VIDEO, device=device))


def test_what_cannot_be_live_is_refused_before_a_frame_is_taken():
    camera = Camera()
    for words, call in [
        ("subtract: in step 1, the median needs the whole", lambda: vl.Pipeline().subtract("median").run(camera)),
        ("out: live", lambda: vl.Pipeline().run(camera, out="a.tif")),
        ("progress: live", lambda: SPOTS.run(camera, progress=True)),
        ("window: 2", lambda: vl.track_beads(camera, (40, 40), 2)),
        ("device", lambda: vl.track_beads(camera, (40, 40), device="abacus")),
    ]:
        with pytest.raises(ValueError, match=words):
            call()
    assert camera.taken == 0
    with pytest.raises(ValueError, match=r"frames: one is .*119.* the first was .*120"):
        list(vl.track_beads(iter([VIDEO[0], VIDEO[1, :, 1:]]), (40, 40), 48))


@contextmanager
def started(folder, line):
    """The command, with pipes. It is killed if it waits for what never comes."""
    (folder / "chain.toml").write_text(CHAIN)
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([*COMMAND, *line.split()], cwd=folder, bufsize=0, **pipes) as process:
        (watchdog := threading.Timer(60, process.kill)).start()
        try:
            yield process
        finally:
            watchdog.cancel()


@pytest.mark.parametrize("line", LINES)
def test_the_commands_print_each_frame_before_the_next_has_come(tmp_path, line):
    data, size = b"head" + VIDEO.tobytes(), VIDEO[0].size
    with started(tmp_path, f"{line.format('-')} {RAW} --offset 4 -o - --preview live.png") as process:
        printed = b""
        # Each write ends within the next frame.
        for number, piece in enumerate(np.split(np.frombuffer(data, "u1"), np.arange(1, 12) * size + 100)):
            process.stdin.write(piece.tobytes())
            printed += b"".join(process.stdout.readline() for _ in range(1 + (number == 0)))
            assert printed.splitlines()[-1].startswith(b"%d," % number)
        rest, report = process.communicate()
    assert (process.returncode, rest) == (0, b"")
    assert b"12 frames" in report
    assert (tmp_path / "live.png").exists()
    VIDEO.tofile(tmp_path / "a.raw")
    assert printed.decode() == voxlane(tmp_path, f"{line.format('a.raw')} {RAW} -o -").stdout


def test_a_long_stream_of_other_byte_order_and_a_preview(tmp_path):
    video = np.random.default_rng(0).integers(0, 300, (3000, 16, 24)).astype(">u2")
    line = "frames {} -p chain.toml --shape 16,24 --dtype u16 --big-endian --device cpu -o -"
    with started(tmp_path, line.format("-") + " --preview a.png") as process:
        printed, _ = process.communicate(video.tobytes())
    video.tofile(tmp_path / "a.raw")
    assert (process.returncode, printed.decode()) == (0, voxlane(tmp_path, line.format("a.raw")).stdout)


def test_a_stream_that_ends_within_a_frame_leaves_no_file(tmp_path):
    with started(tmp_path, f"{LINES[0].format('-')} {RAW} -o t.csv") as process:
        _, report = process.communicate(VIDEO.tobytes()[:-7])
    assert process.returncode == 1
    assert b"11 whole frames" in report
    assert os.listdir(tmp_path) == ["chain.toml"]


def test_a_median_of_standard_input_waits_for_its_end_and_says_so(tmp_path):
    (tmp_path / "m.toml").write_text(
        CHAIN.replace("[[step]]", "[[step]]\nop = 'subtract'\nvalue = 'median'\n[[step]]", 1)
    )
    with started(tmp_path, f"frames - -p m.toml {RAW} -o -") as process:
        _, report = process.communicate(VIDEO.tobytes())
    assert process.returncode == 0
    assert b"no row comes until the input ends" in report


@pytest.mark.skipif(os.name != "posix", reason="sends a signal")
def test_ctrl_c_ends_the_wait_for_the_next_frame(tmp_path):
    with started(tmp_path, f"{LINES[1].format('-')} {RAW} -o -") as process:
        process.stdin.write(VIDEO[0].tobytes())
        assert process.stdout.readline().startswith(b'"frame"')
        process.send_signal(signal.SIGINT)
        assert process.wait(timeout=10) == 130
