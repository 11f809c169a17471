"""Make OpenTelemetry spans from the ledger's records, if the user asks. They hold no prompt or reply."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from nextleg.orchestrator.contract.errors import missing_extra
from nextleg.orchestrator.ledger.activity import Call, FailedCall, StateChanged
from nextleg.orchestrator.ledger.ledger import Ledger, Record
from nextleg.orchestrator.ledger.rounds import Round

if TYPE_CHECKING:
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.trace import Span, Tracer
    from opentelemetry.util.types import AttributeValue


def open_provider() -> "TracerProvider":
    """Make a provider that exports over OTLP/HTTP, to where the standard `OTEL_EXPORTER_OTLP_*` variables say."""
    try:
        from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
        from opentelemetry.sdk.resources import Resource
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import BatchSpanProcessor
    except ImportError:
        raise missing_extra("otel", "--otel") from None
    provider = TracerProvider(resource=Resource.create({"service.name": "nextleg"}))
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    return provider


@contextmanager
def traced(ledger: Ledger) -> Iterator[None]:
    """Trace the records that are added meanwhile, as one trace."""
    provider = open_provider()
    tracer = provider.get_tracer("nextleg")
    attributes = {"gen_ai.operation.name": "invoke_workflow", "gen_ai.conversation.id": ledger.run}
    workflow = tracer.start_span("invoke_workflow nextleg", attributes=attributes)
    ledger.listeners.append(lambda record: _trace(tracer, workflow, record))
    try:
        yield
    finally:
        ledger.listeners.pop()
        workflow.end()
        provider.shutdown()


def _trace(tracer: "Tracer", workflow: "Span", record: Record) -> None:
    from opentelemetry.trace import StatusCode, set_span_in_context

    if isinstance(record, StateChanged):
        workflow.set_attribute("nextleg.state", record.state)
    elif isinstance(record, Round):
        workflow.add_event("round", {"nextleg.round": record.number, "nextleg.outcome": record.outcome})
    elif isinstance(record, Call | FailedCall):
        attributes: dict[str, AttributeValue] = {
            "gen_ai.operation.name": "invoke_agent",
            "gen_ai.agent.name": record.role,
            "gen_ai.usage.input_tokens": record.usage.input_tokens,
            "gen_ai.usage.output_tokens": record.usage.output_tokens,
        }
        if isinstance(record, Call):
            attributes |= {"gen_ai.request.model": record.agent, "nextleg.checkpoint": record.subject}
        started = time.time_ns() - int(record.seconds * 1e9)
        span = tracer.start_span(
            f"invoke_agent {record.role}", set_span_in_context(workflow), attributes=attributes, start_time=started
        )
        if isinstance(record, FailedCall):
            span.set_status(StatusCode.ERROR)
        span.end()
