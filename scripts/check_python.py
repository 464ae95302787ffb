"""Say so, before anything is installed, if this Python cannot run wuglab."""

import platform
import sys

if tuple(sys.version_info[:2]) < (3, 11):
    sys.exit(
        f"wuglab needs Python 3.11 or later, and this is {platform.python_version()}. Install one "
        "from python.org, and name it: make demo PYTHON=python3.12"
    )
if (platform.system(), platform.machine()) == ("Darwin", "x86_64"):
    sys.exit(
        "wuglab needs a recent PyTorch, and there is none for Intel Macs. On a Mac with Apple "
        "silicon, use a Python that is built for it."
    )
