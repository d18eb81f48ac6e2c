"""Decides which files a script may read: its own folder, what Python and the system need, and what the user allows.

Landlock can only allow a path with all that lies below it. So a folder that holds a hidden entry is allowed piece by
piece, and a link leads only to what is allowed anyway.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from itertools import islice

from fuselens.source.package import outermost_package

# Folders of libraries and shared data. The rest of /usr and /opt is left out, since containers keep applications
# there, with their keys.
_SYSTEM_FOLDERS = (
    "/lib /lib64 /usr/lib /usr/lib64 /usr/libexec /usr/share /usr/local/lib /usr/local/lib64 /usr/local/cuda "
    "/nix/store /gnu/store /home/linuxbrew/.linuxbrew/Cellar"
)
# What the C library, OpenSSL and PyTorch's thread pools read about the machine.
_SYSTEM_FILES = (
    "/etc/ld.so.cache /etc/localtime /etc/os-release /etc/mime.types /etc/ssl/openssl.cnf "
    "/dev/null /dev/zero /dev/random /dev/urandom /proc/self /proc/cpuinfo /proc/meminfo /proc/stat /proc/sys/vm "
    "/sys/devices/system/cpu /sys/devices/system/node /sys/fs/cgroup /sys/kernel/mm"
)
# The rest of an environment may hold tokens, as pip.conf and conda's activation scripts do.
_ENVIRONMENT_PARTS = ("lib", "lib64", "share/zoneinfo", "ssl/openssl.cnf", "pyvenv.cfg")
_LOADER_SETTINGS = "/etc/ld.so.conf.d"
# A folder is searched for hidden entries, nearest first, up to this many entries. What lies beyond cannot be read. A
# higher limit reaches deeper into a home folder, and makes every reading of a script there slower.
_MAX_SEARCHED_ENTRIES = 20_000


class Readable:
    def __init__(self, script: str, allowed: Sequence[str]) -> None:
        # Each of these can be read with all that lies below it.
        self.paths = {script, *allowed, *_SYSTEM_FOLDERS.split(), *_SYSTEM_FILES.split(), *_shared_libraries()}
        # The names in these folders, and in those below them, can be listed.
        self.listable: set[str] = set()
        self._add_python()
        self.paths = set(map(os.path.realpath, self.paths))
        for folder in _source_folders():
            self._add_visible(folder)
        folder = os.path.dirname(os.path.abspath(script))
        self._add_visible(folder)
        if (package := outermost_package(script)) != folder:
            self._add_visible(package, lambda name: name.endswith(".py"))

    def includes(self, path: str) -> bool:
        path = os.path.realpath(path)
        while path not in self.paths and path != "/":
            path = os.path.dirname(path)
        return path in self.paths

    def _add_python(self) -> None:
        for prefix in (sys.prefix, sys.exec_prefix, sys.base_prefix, sys.base_exec_prefix):
            self.paths.update(f"{prefix}/{part}" for part in _ENVIRONMENT_PARTS)
        for package in ("fuselens", "charset_normalizer"):
            self.paths.update(sys.modules[package].__path__)
        self.paths.add(sys.argv[0])
        for entry in sys.path:
            if entry.endswith(("site-packages", "dist-packages")):
                self.paths.update((entry, *_linked_packages(entry)))
            elif os.path.isfile(entry):
                self.paths.add(entry)

    def _add_visible(self, folder: str, is_wanted: Callable[[str], bool] = lambda name: True) -> None:
        folder = os.path.realpath(folder)
        if not self.includes(folder):
            self.listable.add(folder)
            self.paths.update(_visible_parts(folder, is_wanted))


def _entries(folder: str) -> Iterator[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            yield from entries
    except OSError:
        return


def _visible_parts(root: str, is_wanted: Callable[[str], bool]) -> list[str]:
    """Gives the fewest paths that cover the wanted files below `root` and no hidden entry."""
    folders, room = [root], _MAX_SEARCHED_ENTRIES
    searched: list[tuple[str, list[str], list[str], bool]] = []
    for folder in folders:
        entries = list(islice(_entries(folder), room))
        room -= len(entries)
        visible = [entry for entry in entries if not entry.name.startswith(".")]
        files = [entry.path for entry in visible if entry.is_file(follow_symlinks=False) and is_wanted(entry.name)]
        # A script at the top of a container's file system does not own the whole system.
        inner = [entry.path for entry in visible if entry.is_dir(follow_symlinks=False) and folder != "/"]
        links = sum(entry.is_symlink() for entry in visible)
        # A folder that cannot be listed looks empty, and may hold anything.
        is_clean = room > 0 and 0 < len(entries) == len(files) + len(inner) + links
        searched.append((folder, files, inner, is_clean))
        folders += inner
        if room == 0:
            break
    parts: dict[str, list[str]] = {}
    for folder, files, inner, is_clean in reversed(searched):
        if is_clean and all(parts.get(each) == [each] for each in inner):
            parts[folder] = [folder]
        else:
            parts[folder] = files + [part for each in inner for part in parts.get(each, [])]
    return parts[root]


def _source_folders() -> Iterator[str]:
    """Gives the folders of PYTHONPATH and of editable installs. They are people's checkouts, with hidden files."""
    for name, module in list(sys.modules.items()):
        if name.startswith("__editable__"):
            yield from getattr(module, "MAPPING", {}).values()
    for entry in sys.path:
        if not entry.endswith(("site-packages", "dist-packages")):
            # Packages come first, so that a large build folder beside them does not use up their search.
            yield from (inner.path for inner in _entries(entry) if _is_package(inner))
            yield entry


def _is_package(entry: os.DirEntry[str]) -> bool:
    return entry.name.isidentifier() and os.path.isfile(f"{entry.path}/__init__.py")


def _linked_packages(folder: str) -> Iterator[str]:
    """Some installers link a package's folder, or each of its files, to a cache."""
    for entry in _entries(folder):
        if entry.is_symlink():
            yield entry.path
        for name in ("__init__.py", "METADATA"):
            if os.path.islink(f"{entry.path}/{name}"):
                yield os.path.dirname(os.path.realpath(f"{entry.path}/{name}"))


def _shared_libraries() -> Iterator[str]:
    """Gives the libraries that the dynamic loader may find outside the system's folders."""
    folders = os.environ.get("LD_LIBRARY_PATH", "").split(":")
    for settings in _entries(_LOADER_SETTINGS):
        if os.access(settings, os.R_OK) and settings.is_file():
            with open(settings, errors="replace") as lines:
                folders += map(str.strip, lines)
    system = tuple(f"{folder}/" for folder in _SYSTEM_FOLDERS.split())
    for folder in folders:
        if folder.startswith("/") and not f"{folder}/".startswith(system):
            yield from (entry.path for entry in _entries(folder) if entry.name.endswith(".so") or ".so." in entry.name)
