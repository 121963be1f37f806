import http.server
import threading

import pytest

from tinygrad_edu.vision import datasets


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        content = self.server.files.get(self.path)
        if content is None:
            return self.send_error(404)
        self.send_response(200)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content[: len(content) // 2] if self.server.hangs_up else content)

    def log_message(self, *args):
        pass


@pytest.fixture
def server(monkeypatch):
    """A server on loopback, which takes the place of every dataset's host."""
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as host:
        host.files, host.asked, host.hangs_up = {}, [], False
        host.url = f"http://127.0.0.1:{host.server_port}"
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        for kind in (datasets.MNIST, datasets.FashionMNIST, datasets.KMNIST):
            monkeypatch.setattr(kind, "mirrors", [f"{host.url}/gone/", f"{host.url}/"])
        for kind in (datasets.CIFAR10, datasets.CIFAR100):
            monkeypatch.setattr(kind, "url", f"{host.url}/{kind.filename}")
        threading.Thread(target=host.serve_forever, args=(0.01,), daemon=True).start()
        yield host
        host.shutdown()


@pytest.fixture(scope="session")
def torchvision():
    """torchvision, for the tests that compare with it. They skip where it is not installed."""
    pytest.importorskip("torchvision.transforms.v2")
    return pytest.importorskip("torchvision")
