"""ZeroGPU without a GPU: the real `spaces` package, with only its scheduler and the start of CUDA replaced.

Run as a script, this is app.py. Its workers go on with the package's own emulation of CUDA, which refuses an operation
on tensors of two devices, as a GPU does.
"""

import json
import os
import runpy
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit


class Scheduler(BaseHTTPRequestHandler):
    """Lends the same GPU each time. Its worker is used again while `server.warm`."""

    def do_POST(self):
        address, server = urlsplit(self.path), self.server
        asked = {name: values[0] for name, values in parse_qs(address.query).items()}
        status, answer = 200, {}
        if address.path == "/schedule" and int(asked["durationSeconds"]) > server.quota:
            server.refused.append(int(asked["durationSeconds"]))
            status, answer = 429, {"left": server.quota, "wait": 3600}
        elif address.path == "/schedule":
            server.calls.append(int(asked["durationSeconds"]))
            answer = {"idle": server.warm, "nvidiaIndex": 0, "nvidiaUUID": "GPU-0", "allowToken": "token"}
        elif address.path == "/allow":
            server.workers.append(int(asked["pid"]))
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    def log_message(self, *_):
        pass


@contextmanager
def scheduling():
    with ThreadingHTTPServer(("127.0.0.1", 0), Scheduler) as server:
        server.calls, server.refused, server.workers, server.quota, server.warm = [], [], [], 120, True
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def start_emulated_cuda(uuid):
    from spaces.zero.torch import patching
    from torch import Tensor
    from torch.overrides import TorchFunctionMode

    class CpuScalars(TorchFunctionMode):
        """CUDA takes a CPU tensor of no dimensions as a number, and the emulation does not."""

        def __torch_function__(self, function, types, arguments=(), settings=None):
            tensors = [each for each in arguments if isinstance(each, Tensor)]
            if any(each in patching.cuda_aliases for each in tensors):
                arguments = [a.cuda() if isinstance(a, Tensor) and a.ndim == 0 else a for a in arguments]
            return function(*arguments, **settings or {})

    run = threading.Thread.run

    def run_emulated(thread):
        with patching.function_mode, patching.dispatch_mode, CpuScalars():
            run(thread)

    threading.Thread.run = run_emulated
    parent = os.getppid()

    def end_with_the_app():  # On a Space, the scheduler ends a worker.
        while os.getppid() == parent:
            threading.Event().wait(0.5)
        os._exit(0)

    threading.Thread(target=end_with_the_app, daemon=True).start()


if __name__ == "__main__":
    sys.path[0] = os.getcwd()
    import spaces.zero.torch as cuda

    # The weights stay in memory, where a GPU would have them packed on disk and then moved to it.
    cuda.pack, cuda.size = (lambda: 0,) * 2
    cuda.unpatch, cuda.move, cuda.init = (lambda: None), (lambda callback: None), start_emulated_cuda
    runpy.run_path("app.py", run_name="__main__")
