"""The login's decisions, without a browser."""

import pytest

from dxlab.cli import main


@pytest.mark.parametrize("proxy", ["*", "0.0.0.0/0", "proxy.example"])
def test_serve_refuses_a_trusted_proxy_that_is_no_specific_address(proxy, capsys):
    assert main(["serve", "--address", "127.0.0.1", "--trusted-proxy", proxy]) == 2
    assert f"'{proxy}'" in capsys.readouterr().err
