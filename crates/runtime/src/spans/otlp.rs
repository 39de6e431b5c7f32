//! Writes spans in OTLP's JSON encoding, in which ids are hexadecimal and 64-bit numbers are texts.

use onbeat_model::{RunState, Time};
use onbeat_records::EndedSpan;
use serde_json::{Value, json};

const KIND_INTERNAL: u8 = 1;
const KIND_PRODUCER: u8 = 4;
const STATUS_ERROR: u8 = 2;

pub(super) fn request_body(spans: &[EndedSpan]) -> String {
    let service = [
        text("service.name", "onbeat"),
        text("service.version", env!("CARGO_PKG_VERSION")),
    ];
    let spans = Vec::from_iter(spans.iter().map(span));
    let scope = json!({"scope": {"name": "onbeat"}, "spans": spans});
    json!({"resourceSpans": [{"resource": {"attributes": service}, "scopeSpans": [scope]}]})
        .to_string()
}

fn span(span: &EndedSpan) -> Value {
    let EndedSpan {
        own,
        parent_span,
        group,
        job,
        job_name,
        run,
        attempt,
        state,
        began_at,
        ended_at,
    } = span;
    let mut attributes = vec![
        text("onbeat.group", group),
        text("onbeat.job.name", job_name),
        number("onbeat.job.id", job.0.into()),
        number("onbeat.run.id", run.0),
        text("onbeat.state", state.as_str()),
    ];
    if let Some(attempt) = attempt {
        attributes.extend([
            number("onbeat.attempt.id", attempt.id.0),
            number("onbeat.attempt.number", attempt.number.into()),
            number("onbeat.shard", attempt.shard.into()),
        ]);
        attributes.extend(
            attempt
                .executor
                .iter()
                .map(|executor| text("onbeat.executor", executor.as_str())),
        );
    }
    let (what, kind) = if attempt.is_some() {
        ("attempt", KIND_PRODUCER)
    } else {
        ("run", KIND_INTERNAL)
    };
    json!({
        "traceId": own.trace_id_text(),
        "spanId": format!("{:016x}", own.span_id),
        "parentSpanId": parent_span.map(|parent| format!("{parent:016x}")).unwrap_or_default(),
        "name": format!("{what} {group}/{job_name}"),
        "kind": kind,
        "startTimeUnixNano": nanoseconds(*began_at),
        "endTimeUnixNano": nanoseconds(*ended_at),
        "attributes": attributes,
        "status": status(*state),
    })
}

fn status(state: RunState) -> Value {
    if state.is_failure() {
        json!({"code": STATUS_ERROR, "message": state})
    } else {
        json!({})
    }
}

fn nanoseconds(time: Time) -> String {
    time.timestamp_nanos_opt().unwrap_or(0).to_string()
}

fn text(key: &str, value: &str) -> Value {
    json!({"key": key, "value": {"stringValue": value}})
}

fn number(key: &str, value: i64) -> Value {
    json!({"key": key, "value": {"intValue": value.to_string()}})
}
