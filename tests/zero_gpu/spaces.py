"""A stand-in for Hugging Face's `spaces` package that keeps ZeroGPU's rules.

A decorated generator runs in a forked process, its arguments and results are pickled, and only the class of an
exception comes back. Each call is noted in the file that GPU_CALLS names, and needs 1.5 times its duration
of the seconds in the file `quota` beside it.
"""

import multiprocessing
import os
import pickle
import sys
from pathlib import Path

assert "torch" not in sys.modules, "spaces must be imported before torch"


def GPU(duration):
    def decorate(function):
        def child(pipe, pickled):
            try:
                for step in function(*pickle.loads(pickled)):
                    pipe.send_bytes(pickle.dumps(("step", step)))
                pipe.send_bytes(pickle.dumps(("end", None)))
            except Exception as error:
                pipe.send_bytes(pickle.dumps(("error", type(error).__name__)))

        def call(*arguments):
            import gradio

            studio = sys.modules[function.__module__].STUDIOS[arguments[0]]
            models = (*studio.finder("combined").descriptor.encoders.values(), studio.unclip)
            assert all(model.loaded for model in models), "models must be loaded before launch"
            quota = Path(os.environ["GPU_CALLS"]).with_name("quota")
            if 1.5 * duration(*arguments) > (int(quota.read_text()) if quota.exists() else 120):
                raise gradio.Error('You have exceeded your <a href="/plans">ZeroGPU quota</a>.')
            with open(os.environ["GPU_CALLS"], "a") as calls:
                print(duration(*arguments), file=calls)
            ours, theirs = multiprocessing.Pipe()
            process = multiprocessing.get_context("fork").Process(
                target=child, args=(theirs, pickle.dumps(arguments))
            )
            process.start()
            theirs.close()
            try:
                while (message := pickle.loads(ours.recv_bytes()))[0] == "step":
                    yield message[1]
            finally:
                process.kill()
                process.join()
            if message[0] == "error":
                raise RuntimeError(message[1])

        return call

    return decorate
