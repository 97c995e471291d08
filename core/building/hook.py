"""The hatchling hook that adds to a wheel what only makes it faster: LALR tables and compiled modules."""

import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

HERE = Path(__file__).parent
BUILT = shutil.ignore_patterns("*.so", "*.pyd", "__pycache__")
TABLES = "tenbuf/text/prebuilt.py"


class Hook(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self._stage = Path(tempfile.mkdtemp())
        if version == "editable":  # What is built would hide every edit.
            return
        for package in self.build_config.packages:
            shutil.copytree(Path(self.root, package), self._stage / Path(package).name, ignore=BUILT)
        self._run("tables.py", TABLES).check_returncode()
        build_data["force_include"][str(self._stage / TABLES)] = TABLES
        if os.environ.get("TENBUF_COMPILE") == "0":
            return
        packages = self.config["compile"].items()
        modules = [f"{package.replace('.', '/')}/{name}.py" for package, names in packages for name in names]
        if self._run("compile.py", *modules).returncode:
            self.app.display_warning("tenbuf could not be compiled, so it stays plain Python, and is slower")
            return
        for path in self._stage.glob(f"**/*{sysconfig.get_config_var('EXT_SUFFIX')}"):
            if path.relative_to(self._stage).parts[0] != "build":
                build_data["force_include"][str(path)] = path.relative_to(self._stage).as_posix()
        build_data.update(pure_python=False, infer_tag=True)

    def _run(self, script: str, *arguments: str) -> subprocess.CompletedProcess[bytes]:
        return subprocess.run([sys.executable, HERE / script, *arguments], cwd=self._stage, stdout=sys.stderr)

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        shutil.rmtree(self._stage)
