"""dxlab serve"""

import ipaddress
import os
import socket
from argparse import Namespace
from pathlib import Path

from dxlab.cli.commands import dashboard
from dxlab.utils.errors import InputError

SHARED_SERVER_VARIABLE = (
    "DXLAB_SHARED"  # makes the server ask for a login on loopback too, where it may be behind a proxy
)


def parse_trusted_proxies(values: list[str]) -> list[str]:
    """Validate IP addresses and networks, of which each value may list several. Returns them as networks."""
    networks = []
    for value in " ".join(values).replace(",", " ").split():
        try:
            network = ipaddress.ip_network(value)
        except ValueError:
            raise InputError(
                f"A trusted proxy must be an IP address or network, such as 172.17.0.1; received '{value}'."
            ) from None
        if network.prefixlen == 0:
            raise InputError(f"Trusting '{value}' would let any client forge its address. Name the proxy's own.")
        networks.append(str(network))
    return networks


def run(options: Namespace) -> None:
    proxies = parse_trusted_proxies(options.trusted_proxy or [os.environ.get("DXLAB_TRUSTED_PROXIES", "127.0.0.1")])
    # Uvicorn then takes the client to be the last address in X-Forwarded-For that is not one of these.
    os.environ["FORWARDED_ALLOW_IPS"] = ",".join(proxies)
    os.environ[SHARED_SERVER_VARIABLE] = "1"
    settings = {
        "server.address": options.address,
        "server.headless": "true",
        # A login's cookie is bound to the host name that issued it, so other host names grant no access.
        "server.allowedHosts": "*",
        # Without a name to print, Streamlit would ask the internet for this machine's address.
        "browser.serverAddress": socket.gethostname() if options.address in ("0.0.0.0", "::") else options.address,
    }
    for option, path in zip(("server.sslCertFile", "server.sslKeyFile"), options.tls or (), strict=False):
        if not Path(path).is_file():
            raise InputError(f"There is no file '{path}'. --tls takes a certificate and its key, as PEM files.")
        settings[option] = path
    dashboard.run(options, *(f"--{name}={value}" for name, value in settings.items()))
