"""Kernels that run this very interpreter, and can start side by side.

Jupyter finds free TCP ports and lets them go before the kernel binds them, so now and then one kernel takes
another's, which dies. Unix sockets in a private folder cannot collide.
"""

import os
import tempfile
from typing import Any

from ipykernel.kernelspec import make_ipkernel_cmd
from jupyter_client.provisioning import LocalProvisioner

#: The environment in which Jupyter uses `Sockets`. The name is an entry point in pyproject.toml.
USE_SOCKETS = {"JUPYTER_DEFAULT_PROVISIONER_NAME": "crvdep-sockets"}
_LONGEST_FOLDER = 94  # macOS allows a socket's path 104 bytes, and its name takes the rest


class Sockets(LocalProvisioner):
    async def pre_launch(self, **kwargs: object) -> dict[str, object]:
        self._folder = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        manager: Any = self.parent
        manager.kernel_spec.argv = make_ipkernel_cmd(extra_arguments=["--log-level=CRITICAL"])
        if os.name == "posix" and len(os.fsencode(self._folder.name)) <= _LONGEST_FOLDER:
            manager.transport = "ipc"
            manager.ip = f"{self._folder.name}/k"
            manager.cache_ports = False
        launch = await super().pre_launch(**kwargs)
        launch["env"] |= {"TMPDIR": self._folder.name, "PYTHONUTF8": "1"}
        launch["env"].pop("MPLBACKEND", None)  # so that the kernel chooses its own
        return launch

    async def cleanup(self, restart: bool = False) -> None:
        await super().cleanup(restart)
        self._folder.cleanup()
