import importlib
import os
import pkgutil
import platform
import sys
from pathlib import Path

import numpy  # noqa: F401  (loads the BLAS that is reported below)
from threadpoolctl import threadpool_info

from glancelab.compute.workers import get_worker_count

os.environ["GLANCELAB_CACHE_GB"] = "0"  # Cache hits would distort the timings.
all_names = [
    module.name.removeprefix("bench_")
    for module in pkgutil.iter_modules([str(Path(__file__).parent)])
    if module.name.startswith("bench_")
]
blas = {pool["architecture"] for pool in threadpool_info() if "architecture" in pool}
print(f"{platform.platform()}, {get_worker_count()} cores, BLAS kernels: {', '.join(blas)}")
for name in sys.argv[1:] or all_names:
    print(f"\n## {name}", flush=True)
    importlib.import_module(f"benchmarks.bench_{name}").main()
