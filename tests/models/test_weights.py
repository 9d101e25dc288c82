"""Downloading pretrained weights from a loopback server, and finding them in a directory."""

import hashlib
import http.server
import threading
from dataclasses import replace
from types import SimpleNamespace

import huggingface_hub
import pytest

import dxlab
from dxlab.models.neural import weights
from dxlab.models.neural.backbone_specs import BACKBONE_SPECS, BACKBONES

CONTENT = b"simulated weights" * 100
NAMES = ["vgg16", "dinov2"]  # one from Keras's storage, and one from Hugging Face


@pytest.fixture
def server(monkeypatch, tmp_path):
    state = SimpleNamespace(body=CONTENT, sent_bytes=None, status=200, paths=[])

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_HEAD(self):
            state.paths.append(self.path)
            self.send_response(state.status)
            self.send_header("Content-Length", str(len(state.body)))
            self.send_header("ETag", '"0"')
            self.send_header("X-Repo-Commit", BACKBONES["dinov2"].revision)
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(state.body[: state.sent_bytes])

        def log_message(self, *arguments):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as loopback:
        threading.Thread(target=loopback.serve_forever, args=(0.01,), daemon=True).start()
        address = f"http://127.0.0.1:{loopback.server_port}"
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr("time.sleep", lambda seconds: None)  # between the library's retries
        download = huggingface_hub.hf_hub_download
        monkeypatch.setattr(
            huggingface_hub,
            "hf_hub_download",
            lambda *arguments, **options: download(*arguments, endpoint=address, cache_dir=tmp_path / "hub", **options),
        )
        digest = f"sha256:{hashlib.sha256(CONTENT).hexdigest()}"
        monkeypatch.setitem(BACKBONE_SPECS, "vgg16", replace(BACKBONE_SPECS["vgg16"], source=address, digest=digest))
        monkeypatch.setitem(BACKBONE_SPECS, "dinov2", replace(BACKBONE_SPECS["dinov2"], digest=digest))
        yield state
        loopback.shutdown()


def test_download_requests_the_pinned_revision_once(server):
    weights.ensure_weights(["dinov2"], "download")
    assert weights.get_weights_path("dinov2").read_bytes() == CONTENT
    assert f"/facebook/dinov2-small/resolve/{BACKBONES['dinov2'].revision}/model.safetensors" in server.paths
    server.paths.clear()
    weights.ensure_weights(["dinov2"], "download")
    assert not server.paths


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(
    "fault", [{"body": b"Please log in."}, {"body": CONTENT[::-1]}, {"sent_bytes": 10}, {"status": 404}]
)
def test_broken_download_is_an_input_error_and_a_retry_succeeds(server, name, fault):
    vars(server).update(fault)
    with pytest.raises(dxlab.InputError, match="arrived damaged|could not be downloaded"):
        weights.ensure_weights([name], "download")
    assert weights.list_missing_weights([name]) == [name]
    vars(server).update(body=CONTENT, sent_bytes=None, status=200)
    weights.ensure_weights([name], "download")
    assert weights.get_weights_path(name).read_bytes() == CONTENT


def test_damaged_workspace_file_is_reported_and_replaced(server):
    weights.ensure_weights(["vgg16"], "download")
    weights.get_weights_path("vgg16").write_bytes(CONTENT[:-1])
    with pytest.raises(dxlab.InputError, match="is damaged"):
        weights.ensure_weights(["vgg16"], None)
    weights.ensure_weights(["vgg16"], "download")
    assert weights.get_weights_path("vgg16").read_bytes() == CONTENT


def test_directory_is_searched_by_content(server, tmp_path):
    (tmp_path / "files").mkdir()
    (tmp_path / "files" / "model.safetensors").write_bytes(b"another network")
    with pytest.raises(dxlab.InputError, match="holds no weights of DINOv2"):
        weights.ensure_weights(["dinov2"], tmp_path / "files")
    (tmp_path / "files" / "renamed.safetensors").write_bytes(CONTENT)
    weights.ensure_weights(["dinov2"], tmp_path / "files")
    assert weights.get_weights_path("dinov2").read_bytes() == CONTENT and not server.paths


@pytest.mark.parametrize("name", ["vgg16", "mobilenetv2"])
def test_empty_hdf5_file_is_rejected(name, tmp_path):
    import h5py

    h5py.File(tmp_path / "empty.h5", "w").close()
    with pytest.raises(dxlab.InputError, match="holds no weights"):
        weights.ensure_weights([name], tmp_path)
