"""When the work of an emulated stream is done: at once, as late as CUDA allows, or in a graph."""


def _spoilt():
    raise RuntimeError("this graph is from a capture that failed")


class Streams:
    def __init__(self):
        self.lazy = False
        """Whether a stream that was created holds its work back until the host waits for it."""
        self._waiting = {}
        self._captured = {}
        self.refusals = []
        """What was asked during a capture that CUDA refuses. Not every error gets through CuPy."""

    def add(self, stream):
        self._waiting[stream] = []
        return stream

    def enqueue(self, stream, work):
        if stream in self._captured:
            self._captured[stream].append(work)
        elif self.lazy and stream in self._waiting:
            self._waiting[stream].append(work)
        else:
            work()

    def is_idle(self, stream):
        return not self._waiting.get(stream)

    def query(self, stream):
        self._check(stream, "query a stream")
        return self.is_idle(stream)

    def finish(self, stream):
        self._check(stream, "wait for a stream")
        while not self.is_idle(stream):
            self._waiting[stream].pop(0)()

    def _check(self, stream, asked):
        """A refusal also spoils the capture."""
        if stream in self._captured:
            self.refusals.append(asked)
            self._captured[stream][:] = [_spoilt]
            raise RuntimeError(f"the host cannot {asked} during a capture")

    def finish_all(self):
        for stream in self._captured:
            self._check(stream, "wait for the device")
        for stream in self._waiting:
            self.finish(stream)

    def begin_capture(self, stream):
        self._captured[stream] = []

    def is_capturing(self, stream):
        return stream in self._captured

    def end_capture(self, stream):
        """Return the work that was enqueued since `begin_capture`, none of which has been done."""
        return self._captured.pop(stream)
