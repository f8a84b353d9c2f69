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


class Sockets(LocalProvisioner):
    async def pre_launch(self, **kwargs: Any) -> dict[str, Any]:
        self._folder = tempfile.TemporaryDirectory()
        manager: Any = self.parent
        if os.name == "posix" and len(os.fsencode(self._folder.name)) < 95:  # a socket's path must be short
            manager.transport, manager.ip, manager.cache_ports = "ipc", f"{self._folder.name}/k", False
        return await super().pre_launch(**kwargs)

    async def cleanup(self, restart: bool = False) -> None:
        await super().cleanup(restart)
        self._folder.cleanup()
