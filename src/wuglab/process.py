"""Settings for a process that runs wuglab and nothing else."""

import atexit
import gc


def spare_the_collector() -> None:
    """torch and transformers make millions of lasting objects. The garbage collector would
    spend seconds walking them again and again, and once more at exit."""
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
