"""The ``voxlane`` command."""

import sys


def main() -> int:
    """Run the command line, and return its exit status."""
    try:
        import signal

        # The command handles Ctrl-C itself; Python's handler would add a traceback.
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    except KeyboardInterrupt:
        return 130
    from . import _native

    return _native.command(["voxlane", *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
