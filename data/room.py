"""Refusing, before it starts, a simulation that this machine cannot hold."""

import shutil
from pathlib import Path

import psutil

from .errors import InputError


def check_memory(size: int, advice: str) -> None:
    _check(size, psutil.virtual_memory().total, "of memory, and this machine has", advice)


def check_disk(size: int, folder: Path, advice: str) -> None:
    nearest = next(filter(Path.exists, (folder, *folder.parents)))
    _check(size, shutil.disk_usage(nearest).free, f"in {folder}, whose disk has room for", advice)


def _check(size: int, room: int, where: str, advice: str) -> None:
    if size > room:
        raise InputError(
            f"Cannot simulate: it would take about {size / 1e9:,.1f} GB {where} "
            f"{room / 1e9:,.1f} GB. {advice}"
        )
