"""A stand-in for Hugging Face's `spaces` package that keeps ZeroGPU's rules.

A decorated generator runs in a forked process, its arguments and results are pickled, and only the class of an
exception comes back. Each call is noted in the file that GPU_CALLS names.
"""

import multiprocessing
import os
import pickle
import sys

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
            bench = sys.modules[function.__module__]._OPEN[arguments[0]]
            assert bench.studio.model.encoder.loaded, "models must be loaded before launch"
            assert bench.studio.unclip._decoder, "models must be loaded before launch"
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
