"""The other end of `measure.in_fresh_process`: a pickled call is replaced by what it gives."""

import pickle
import sys
from importlib import import_module
from pathlib import Path

if __name__ == "__main__":
    exchange = Path(sys.argv[1])
    module, function, arguments = pickle.loads(exchange.read_bytes())
    exchange.write_bytes(pickle.dumps(getattr(import_module(module), function)(*arguments)))
