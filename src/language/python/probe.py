import os as __PatchDeskProbe_os__
import sys as __PatchDeskProbe_sys__

# The test runner's hook empties this set before each test.
__PatchDeskProbe_seen__ = __PatchDeskProbe_sys__.__dict__.setdefault("patch_desk_seen", set())
__PatchDeskProbe_counts__ = {0: 0}
# These are taken now, because tests replace them.
__PatchDeskProbe_open__ = __PatchDeskProbe_os__.open
__PatchDeskProbe_write__ = __PatchDeskProbe_os__.write
__PatchDeskProbe_close__ = __PatchDeskProbe_os__.close


def __PatchDeskProbe__(probe: "int") -> None:
    __PatchDeskProbe_seen__.add(probe)
    count = __PatchDeskProbe_counts__[probe] = __PatchDeskProbe_counts__.get(probe, 0) + 1
    if count > 2000:
        return
    test = __PatchDeskProbe_sys__.__dict__.get("patch_desk_test", "")
    flags = __PatchDeskProbe_os__.O_WRONLY | __PatchDeskProbe_os__.O_APPEND
    try:
        file = __PatchDeskProbe_open__("PATCH_DESK_EXCHANGE_FOLDER/hits", flags)
        __PatchDeskProbe_write__(file, f"{probe}\t{test}\n".encode("utf-8", "replace"))
        __PatchDeskProbe_close__(file)
    except OSError:
        pass
