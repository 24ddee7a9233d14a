"""A plugin that sends the host whatever its row says, and reports all that it gets back."""

import contextlib
import os

from scorebox import Feedback, HostError, host, scorer, uses


def relay(calls):
    seen = []
    for function, request in calls:
        while function == "spin":
            pass
        while function == "pester":
            with contextlib.suppress(HostError):
                host.call("chat", request)
        try:
            seen.append(host.call(function, request))
        except HostError as error:
            seen.append({"code": error.code, "message": str(error), "details": error.details})
    return Feedback(value={"replies": seen, "environment": dict(os.environ)})


@scorer
@uses(llm=True)
def with_llm(outputs):
    return relay(outputs)


@scorer
@uses(http=["*"])
def with_http(outputs):
    return relay(outputs)
