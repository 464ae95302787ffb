"""Runs a study in forked processes, and kills each at one of its file operations.

Forking spares each process the seconds that importing torch takes.
"""

import os
import random
import signal
import sys
import traceback
from pathlib import Path

import torch
import transformers.models.bert.modeling_bert  # noqa: F401

import wuglab.api.lab
import wuglab.experiment.execution
import wuglab.experiment.record
import wuglab.report.publish
from wuglab import files

MOMENTS = 20


def forked(name, moment=None):
    """The exit status, which without a moment is the number of files written."""
    if child := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    count, sync = 0, os.fsync

    def counting(descriptor):
        nonlocal count
        count += 1
        if count == moment:
            os.ftruncate(descriptor, os.fstat(descriptor).st_size // 2)  # As if half written.
            os.kill(os.getpid(), signal.SIGKILL)
        sync(descriptor)

    try:
        os.fsync, os.environ["WUGLAB_CACHE"] = counting, f"cache-{name}"
        # Figures would take most of the time, so the page stands for the whole report.
        wuglab.report.publish.publish = lambda r, _: files.write(r.path / "report.html", "a page")
        options = {"seeds": 2, "steps": 4, "batch_size": 4, "exposure_sets": 4}
        options |= {"null_draws": 2, "ordinary_text": "ordinary.txt"}
        wuglab.run(sys.argv[1], model=sys.argv[2], output=name, quiet=True, **options)
    except BaseException:
        traceback.print_exc()
        os._exit(0)
    os._exit(count)


if __name__ == "__main__":
    torch.set_num_threads(1)
    files.write(Path("ordinary.txt"), "the dog sees a cat.\nwe are very happy now.")
    writes = forked("unbroken")
    for moment in [1, writes, *random.Random(0).sample(range(2, writes), MOMENTS - 2)]:
        name = f"killed-{moment}"
        assert forked(name, moment) == -signal.SIGKILL
        try:
            wuglab.load(name)
        except wuglab.InputError:
            assert forked(name) > 0
        else:
            sys.exit(f"{name} was taken for finished")
