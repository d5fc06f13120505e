"""The exceptions that the compiler and the simulator raise."""


class CompileError(Exception):
    """The compiler refused a program. The message holds its diagnostics."""

    __module__ = "tilefold"


class SimulationError(Exception):
    """The simulator found a fault in a kernel, such as a race or an access out of bounds."""

    __module__ = "tilefold"


class DeviceAssertionError(SimulationError):
    """An assertion in a kernel failed on the simulator."""

    __module__ = "tilefold"

    def __init__(self, report: str, message: str = "") -> None:
        super().__init__(report)
        #: The assertion's own text, without the place and the thread that the report adds.
        self.message = message
