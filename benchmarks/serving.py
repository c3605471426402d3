"""A real server in a process of its own, on a loopback port."""

import os
import re
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from threading import Thread

import psutil

from whisperapp.web.settings import KEY_VARIABLE

from .report import table


@dataclass
class Served:
    address: str  # Of the API.
    process: psutil.Process
    log: list[str] = field(default_factory=list)


@contextmanager
def server(model: str, threads: int, data_dir: str, *more: str) -> Iterator[Served]:
    flags = ["--model", model, "--threads", str(threads), "--port", "0", "--data-dir", data_dir, *more]
    command, environment = [sys.executable, "-m", "whisperapp", "serve", *flags], os.environ | {KEY_VARIABLE: ""}
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment) as process:
        address = next(found[0] for line in process.stderr if (found := re.search(r"http://\S+/v1", line)))
        served = Served(address, psutil.Process(process.pid))
        reader = Thread(target=served.log.extend, args=(process.stderr,))
        reader.start()
        try:
            yield served
        finally:
            process.terminate()
            reader.join()
            sys.stderr.writelines(line for line in served.log if " INFO " not in line)


def print_measures(rows: dict[str, object]) -> None:
    columns = {"measure": ("Measure", "{}"), "value": ("Value", "{}")}
    print(table([{"measure": measure, "value": value} for measure, value in rows.items()], columns))
