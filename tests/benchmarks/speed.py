"""Every feature through every interface, the peers, other ways of scanning, and large jobs.

xvfb-run -a python -m tests.benchmarks.speed [start] [peers] [scanning] [features] [scale]

With no argument it runs them all, in about a quarter of an hour. `peers` needs the `benchmark` extra.
"""

import sys
from importlib import import_module

if __name__ == "__main__":
    for name in sys.argv[1:] or ["start", "peers", "scanning", "features", "scale"]:
        print(f"\n## {name}\n", flush=True)
        import_module(f"tests.benchmarks.{name}").main()
