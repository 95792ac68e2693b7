"""Runs a script in a Python of its own."""

import os
import subprocess
import sys
import textwrap


def start(script, cache=None, **variables):
    environment = {**os.environ, **variables}
    if cache is not None:
        environment["RED_CACHE_DIR"] = str(cache)
    command = [sys.executable, "-c", textwrap.dedent(script)]
    return subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True)


def finish(process):
    errors = process.communicate(timeout=240)[1]
    assert process.returncode == 0, errors


def run(script, cache=None, **variables):
    finish(start("import numpy as np, red\n" + textwrap.dedent(script), cache, **variables))
