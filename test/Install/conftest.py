import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

from red_harness import Toolchain


@dataclass
class Installation:
    prefix: Path
    tools: Toolchain

    def attempt(self, *command, **options):
        """With no library path, so that only what was installed is found."""
        environment = {k: v for k, v in os.environ.items() if k != "LD_LIBRARY_PATH"}
        environment.update(options.pop("env", {}))
        return subprocess.run(
            list(map(str, command)),
            env=environment,
            capture_output=True,
            text=True,
            check=False,
            **options,
        )

    def run(self, *command, **options):
        done = self.attempt(*command, **options)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def build(self, project, folder):
        self.run("cmake", "-S", project, "-B", folder, "-GNinja", f"-DRed_ROOT={self.prefix}")
        self.run("cmake", "--build", folder)


@pytest.fixture(scope="session")
def installed(tmp_path_factory):
    """Moved after installing, so that no path can point back."""
    folder = tmp_path_factory.mktemp("installed")
    installation = Installation(folder / "moved here", Toolchain.find())
    build = installation.tools.red_opt.parents[1]
    installation.run("cmake", "--install", build, "--prefix", folder / "first")
    (folder / "first").rename(installation.prefix)
    return installation
