"""Python code in a process of its own."""

import os
import subprocess
import sys


def python(code, is_loaded=True, **environment):
    """Unless told otherwise, Voxlane's modules are loaded before the code sets limits, forks or gives up rights."""
    done = subprocess.run(
        [sys.executable, "-c", f"import numpy as np, voxlane as vl\n{'vl.local' * is_loaded}\n{code}"],
        env={**os.environ, **environment},
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def stops_on_ctrl_c(call):
    """Whether `call`, which would take far longer, does. The timer's thread runs only if it has released the GIL."""
    code = f"""
import signal, threading, time
start = time.monotonic()
threading.Timer(0.3, signal.raise_signal, [signal.SIGINT]).start()
try:
    {call}
except KeyboardInterrupt:
    print(time.monotonic() - start < 10)
"""
    return python(code) == "True"


def peak_mib(code):
    """The peak resident memory of a process that runs `code`, on Linux."""
    return int(python(f"{code}\nprint(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])")) / 1024
