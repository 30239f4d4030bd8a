"""What is compared: each arm is the tools that the model is offered. The others are measured against the first."""

_CODING = ("read", "write", "edit", "bash", "job", "plan")
_MEMORY = ("life", "recall", "search", "trace", "tobe")

ARMS = {
    "baseline": _CODING,
    "memory": (*_CODING, *_MEMORY),
    "delegate": (*_CODING, *_MEMORY, "delegate", "adopt"),
}
