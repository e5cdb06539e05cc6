"""When the work of an emulated stream is done: at once, as late as CUDA allows, or in a graph."""


class Streams:
    def __init__(self):
        self.lazy = False
        """Whether a stream that was created holds its work back until the host waits for it."""
        self._waiting = {}
        self._captured = {}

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

    def finish(self, stream):
        if stream in self._captured:
            raise RuntimeError("the host cannot wait for a stream that is being captured")
        while not self.is_idle(stream):
            self._waiting[stream].pop(0)()

    def finish_all(self):
        for stream in self._waiting:
            self.finish(stream)

    def begin_capture(self, stream):
        self._captured[stream] = []

    def is_capturing(self, stream):
        return stream in self._captured

    def end_capture(self, stream):
        """Return the work that was enqueued since `begin_capture`, none of which has been done."""
        return self._captured.pop(stream)
