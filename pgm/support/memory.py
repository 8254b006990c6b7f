"""How much memory this process may use."""

import math
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path, PurePosixPath

if sys.platform != "win32":
    import resource

LIMIT_FILES = {"cgroup": "memory.limit_in_bytes", "cgroup2": "memory.max"}


def usable_memory() -> float:
    """The least of the machine's memory, its container's limit, and the address space that `ulimit -v` leaves."""
    return min(_fixed_limit(), _address_space_left())


@cache
def _fixed_limit() -> int:
    import psutil

    return min([psutil.virtual_memory().total, *cgroup_limits(Path("/proc/self"))])


def _address_space_left() -> float:
    if sys.platform == "win32":
        return math.inf
    if (limit := resource.getrlimit(resource.RLIMIT_AS)[0]) == resource.RLIM_INFINITY:
        return math.inf
    import psutil

    return max(limit - psutil.Process().memory_info().vms, 1)


def cgroup_limits(process: Path) -> Iterator[int]:
    """The limits of a Linux process's control groups, and of every group above them that it can see."""
    try:
        groups, mounts = ((process / name).read_text(errors="replace").splitlines() for name in ("cgroup", "mountinfo"))
    except OSError:
        return
    paths = {}
    for _, controllers, path in (line.split(":", 2) for line in groups):
        if not controllers or "memory" in controllers.split(","):
            paths["cgroup" if controllers else "cgroup2"] = PurePosixPath(path)
    for fields in map(str.split, mounts):
        root, folder, kind = fields[3], fields[4], fields[fields.index("-") + 1]
        if kind in paths:
            # A container mounts its own group as the root.
            below = paths[kind].relative_to(root) if paths[kind].is_relative_to(root) else PurePosixPath()
            for group in (below, *below.parents):
                with suppress(OSError, ValueError):  # another controller's mount, or "max"
                    yield int(Path(folder, group, LIMIT_FILES[kind]).read_text())
