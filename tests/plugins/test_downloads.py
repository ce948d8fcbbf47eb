import hashlib
import pickle
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import huggingface_hub
import pytest
import safetensors.torch

import weedbench
from tests.support import get_tiny_plugin
from weedbench import WeedbenchError
from weedbench.plugins.config import resolve_component
from weedbench.results.command import build_run_command
from weedbench.results.store import ResultStore

CONTENT = b"the content of a checkpoint"
SHA256 = hashlib.sha256(CONTENT).hexdigest()
COMMIT = "c" * 40


class WeightsHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append((self.path, self.headers["Authorization"]))
        self.send_response(404 if "missing" in self.path else 200)
        self.end_headers()
        self.wfile.write(self.server.content)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), WeightsHandler) as server:
        server.requests = []
        server.content = CONTENT
        server.host = f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.005,)).start()
        yield server
        server.shutdown()


@pytest.fixture
def hub_requests(monkeypatch, tmp_path):
    """Replace the Hub client with one that has the same cache layout, and return the arguments of its calls."""
    requests = []

    def download(repository, filename, revision):
        requests.append((repository, filename, revision))
        if repository != "lab/net":
            raise OSError("404 Client Error.\nRepository Not Found")
        path = tmp_path / "hub" / "snapshots" / COMMIT / filename
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(CONTENT)
        return str(path)

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    return requests


@pytest.fixture
def resolve_weights(tmp_path):
    return lambda value: resolve_component("deblurrer", f"nafnet:weights={value},tile=64", tmp_path / "cache")


def test_url_has_fingerprint_and_label_of_local_file(server, resolve_weights, tmp_path):
    (tmp_path / "net.pth").write_bytes(CONTENT)
    local = resolve_weights(tmp_path / "net.pth")
    remote = resolve_weights(f"http://{server.host}/v1/net.pth#sha256={SHA256.upper()}")
    assert (remote.fingerprint, remote.label) == (local.fingerprint, local.label)
    assert remote.settings["weights"].is_relative_to(tmp_path / "cache")
    assert local.download_urls == {}


def test_cached_url_is_requested_once(server, resolve_weights):
    for _ in range(2):
        resolve_weights(f"http://{server.host}/net.pth#sha256={SHA256}")
    assert len(server.requests) == 1


def test_corrupt_cached_file_is_downloaded_again(server, resolve_weights):
    url = f"http://{server.host}/net.pth#sha256={SHA256}"
    resolve_weights(url).settings["weights"].write_bytes(b"corrupt")
    assert resolve_weights(url).settings["weights"].read_bytes() == CONTENT


@pytest.mark.parametrize("fragment", ["", "#sha256=abc", f"#md5={SHA256}"])
def test_url_without_checksum_is_rejected_before_any_request(server, resolve_weights, fragment):
    with pytest.raises(WeedbenchError, match="append #sha256="):
        resolve_weights(f"http://{server.host}/net.pth{fragment}")
    assert server.requests == []


def test_file_with_other_checksum_is_rejected_and_not_cached(server, resolve_weights, tmp_path):
    with pytest.raises(WeedbenchError, match=f"has SHA-256 {SHA256}, expected 0000"):
        resolve_weights(f"http://{server.host}/net.pth#sha256={'0' * 64}")
    assert not any(path.is_file() for path in (tmp_path / "cache").rglob("*"))


def test_credentials_reach_only_the_server(server, resolve_weights, caplog):
    caplog.set_level("INFO")
    config = resolve_weights(f"http://user:secret@{server.host}/net.pth?token=secret#sha256={SHA256}")
    assert server.requests == [("/net.pth?token=secret", "Basic dXNlcjpzZWNyZXQ=")]
    assert config.download_urls == {SHA256: f"http://{server.host}/net.pth#sha256={SHA256}"}
    assert b"secret" not in pickle.dumps(config)
    assert "secret" not in caplog.text


def test_download_error_has_status_and_no_credentials(server, resolve_weights):
    with pytest.raises(WeedbenchError, match=r"missing\.pth: HTTP status 404") as error:
        resolve_weights(f"http://user:secret@{server.host}/missing.pth?token=secret#sha256={SHA256}")
    assert "secret" not in str(error.value)


@pytest.mark.slow
def test_run_caches_download_and_records_url_without_credentials(server, run, tmp_path):
    server.content = safetensors.torch.save(
        weedbench.create("deblurrer", get_tiny_plugin("Deblurrer")).net.state_dict()
    )
    sha256 = hashlib.sha256(server.content).hexdigest()
    run(deblur=get_tiny_plugin("Deblurrer", f"weights=http://user:secret@{server.host}/net.bin#sha256={sha256}"))
    (record,) = [record for record in ResultStore.from_path(tmp_path / "out").read_records() if record.networks]
    assert f"weights=http://{server.host}/net.bin#sha256={sha256}" in build_run_command(record)
    assert (tmp_path / "cache" / "downloads" / "weights" / sha256 / "net.bin").is_file()
    assert not any(b"secret" in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())


@pytest.mark.parametrize(("path", "name"), [("a%2F..", "weights"), ("my%20net%2Cv%3D2.pth", "my_net_v_2.pth")])
def test_cached_file_name_is_sanitized(server, resolve_weights, path, name):
    cached_path = resolve_weights(f"http://{server.host}/{path}#sha256={SHA256}").settings["weights"]
    assert cached_path.parts[-2:] == (SHA256, name)


@pytest.mark.parametrize(
    ("suffix", "filename", "revision"), [("", "model.safetensors", None), ("@v2/gopro/net.pth", "gopro/net.pth", "v2")]
)
def test_hub_file_is_pinned_and_then_resolves_offline(hub_requests, resolve_weights, suffix, filename, revision):
    config = resolve_weights(f"hf://lab/net{suffix}")
    pinned_url = f"hf://lab/net@{COMMIT}/{filename}#sha256={SHA256}"
    assert config.download_urls == {SHA256: pinned_url}
    assert config.fingerprint["settings"]["weights"] == {"sha256": SHA256}
    assert resolve_weights(pinned_url).label == config.label
    assert hub_requests == [("lab/net", filename, revision)]


@pytest.mark.parametrize(
    ("url", "message"),
    [
        (f"hf://lab/net#sha256={'0' * 64}", f"has SHA-256 {SHA256}"),
        ("hf://lab/net#sha256=abc", "64 hexadecimal digits"),
        ("hf://lab/other", "cannot download model.safetensors.*404.*hf://lab/other/FILE"),
        ("hf://net", "expected hf://OWNER/NAME"),
    ],
)
def test_invalid_hub_reference_is_rejected(hub_requests, resolve_weights, url, message):
    with pytest.raises(WeedbenchError, match=message):
        resolve_weights(url)
