"""Kernels that can start side by side.

Jupyter finds free TCP ports and lets them go before the kernel binds them, so now and then one kernel takes
another's, which dies. Unix sockets in a private folder cannot collide.
"""

import os
import tempfile
from typing import Any

from jupyter_client.provisioning import LocalProvisioner

#: The environment in which Jupyter uses `Sockets`. The name is an entry point in pyproject.toml.
USE_SOCKETS = {"JUPYTER_DEFAULT_PROVISIONER_NAME": "crvdep-sockets"}
_LONGEST_FOLDER = 94  # macOS allows a socket's path 104 bytes, and its name takes the rest


class Sockets(LocalProvisioner):
    async def pre_launch(self, **kwargs: object) -> dict[str, object]:
        self._folder = tempfile.TemporaryDirectory()
        manager: Any = self.parent
        if os.name == "posix" and len(os.fsencode(self._folder.name)) <= _LONGEST_FOLDER:
            manager.transport = "ipc"
            manager.ip = f"{self._folder.name}/k"
            manager.cache_ports = False
        return await super().pre_launch(**kwargs)

    async def cleanup(self, restart: bool = False) -> None:
        await super().cleanup(restart)
        self._folder.cleanup()
