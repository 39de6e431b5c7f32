//! Translates the fields and values of an audit event, which are named as in REST. Anything that is
//! not known here is shown untranslated.

use std::str::FromStr;

use chrono::Weekday;
use leptos::prelude::*;
use onbeat_model::{
    AuditEvent, CatchUp, ChannelKind, DrainEnd, Hold, JoinPeriod, Misfire, Overlap, Priority, Role,
    Route, Span, SpanDraft, Step, Time,
};
use serde_json::Value;

use crate::i18n::Locale;
use crate::language::{Localize, Text, actor_name, step_name, text, tr};

/// Returns the label of a field. A part of the path after a known field is the user's own key, such
/// as a header or a group.
pub fn field_label(path: &str) -> Text {
    if let Some((subject, outcome)) = import_tally(path) {
        return Signal::derive(move || format!("{} · {}", subject.get(), outcome.get()));
    }
    if let Some(label) = fan_out_label(path) {
        return label;
    }
    let keyed = |(dot, _)| Some((label(&path[..dot])?, path[dot + 1..].to_owned()));
    match path.match_indices('.').find_map(keyed) {
        Some((label, key)) => Signal::derive(move || format!("{} · {key}", label.get())),
        None => label(path).unwrap_or_else(|| Signal::stored(path.to_owned())),
    }
}

/// The tasks of a fan-out have the same fields as the job's own.
fn fan_out_label(path: &str) -> Option<Text> {
    let within = |step: Step| Some((step_name(step), path.strip_prefix(step.field())?));
    Some(match path {
        "fan_out" => text!(fan_out.title),
        "fan_out.concurrency" => text!(fan_out.concurrency),
        "fan_out.tolerate" => text!(fan_out.tolerate),
        _ => match within(Step::Item).or_else(|| within(Step::Then))? {
            (step, "") => step,
            (step, rest) => {
                let field = field_label(&format!("task{rest}"));
                Signal::derive(move || format!("{} · {}", step.get(), field.get()))
            }
        },
    })
}

/// Labels a count of an import, such as `jobs.created`.
fn import_tally(path: &str) -> Option<(Text, Text)> {
    let (subject, outcome) = path.split_once('.')?;
    let subject = match subject {
        "groups" => text!(nav.groups),
        "jobs" => text!(nav.jobs),
        "users" => text!(nav.users),
        "runs" => text!(nav.runs),
        "days" => text!(audit_field.days),
        _ => return None,
    };
    let outcome = match outcome {
        "created" => text!(audit_field.created),
        "updated" => text!(audit_field.updated),
        "unchanged" => text!(audit_field.unchanged),
        "left_out" => text!(audit_field.left_out),
        _ => return None,
    };
    Some((subject, outcome))
}

fn label(path: &str) -> Option<Text> {
    Some(match path {
        "name" => text!(job.name),
        "group" => text!(job.group),
        "description" => text!(job.description),
        "owner" => text!(job.owner),
        "enabled" => text!(users.enabled),
        "params" => text!(job.params),
        "tags" => text!(tags.title),
        "tag" => text!(tags.tag),
        "secrets" => text!(secrets.title),
        "labels" => text!(targeting.labels),
        "reserved" => text!(targeting.reserved),
        "canary.labels" => text!(targeting.canary_labels),
        "canary.share" => text!(targeting.canary_share),
        "priority" => text!(priority.title),
        "traceparent" => text!(trace.parent),
        "copy_logs" => text!(group.copy_logs),
        "replaced_secrets" => text!(audit_field.replaced_secrets),
        "schedule.cron" => text!(job.cron),
        "schedule.every" => text!(job.every),
        "schedule.delay" => text!(job.delay),
        "schedule.at" => text!(job.at),
        "schedule.zone" => text!(job.zone),
        "schedule.start" => text!(job_form.start),
        "schedule.end" => text!(job_form.end),
        "schedule.calendar" => text!(job_form.calendar),
        "schedule.spread" => text!(job_form.spread),
        "task.handler" => text!(job.handler),
        "task.script.language" => text!(script.language),
        "task.script.source" => text!(script.source),
        "task.http.method" => text!(job_form.method),
        "task.http.url" => text!(job_form.url),
        "task.http.headers" => text!(job_form.headers),
        "task.http.secret_headers" => text!(job_form.secret_headers),
        "task.http.body" => text!(job_form.body),
        "task.http.expect_status" => text!(job_form.expect_status),
        "task.http.timeout" => text!(job_form.http_timeout),
        "route" => text!(job.route),
        "shards" => text!(job_form.shards),
        "shard_params" => text!(job_form.shard_params),
        "overlap" => text!(job.overlap),
        "overlap_scope" => text!(job_form.overlap_scope),
        "queue_limit" => text!(job_form.queue_limit),
        "timer_concurrency" => text!(timers.concurrency),
        "misfire" => text!(job.misfire),
        "timeout" => text!(job.timeout),
        "retries" => text!(job.retries),
        "retry_delay" => text!(job_form.retry_delay),
        "retry_backoff" => text!(job_form.retry_backoff),
        "retry_max_delay" => text!(job_form.retry_max_delay),
        "after" => text!(job_form.after),
        "join" => text!(job_form.join),
        "period" => text!(pairing.period),
        "retention" => text!(job_form.retention),
        "failure_retention" => text!(job_form.failure_retention),
        "alarm.email" => text!(job_alarm.email),
        "alarm.channels" => text!(channels.title),
        "alarm.expected_duration" => text!(job_alarm.expected),
        "alarm.success_within" => text!(job_alarm.within),
        "alarm.pause_after" => text!(job_alarm.pause),
        "alarm.remind_every" | "remind_every" => text!(channels.remind),
        "email" => text!(channels.to),
        "author" => text!(silences.author),
        "kind" => text!(channels.kind),
        "host" => text!(channels.host),
        "signed" => text!(channels.secret),
        "language" => text!(channels.language),
        "everything" => text!(channels.everything),
        "job_name" => text!(jobs.job),
        "until" => text!(calendars.until),
        "note" => text!(silences.note),
        "title" => text!(group.title),
        "addresses" => text!(group.addresses),
        "scripts" => text!(group.scripts),
        "tokenless" => text!(group.tokenless),
        "max_concurrent" => text!(group.limit),
        "token_overlap" => text!(executors.overlap),
        "executor" => text!(audit_door.executor),
        "drained" => text!(audit_field.drained),
        "id" => text!(audit_field.id),
        "admin" => text!(role.admin),
        "grants" => text!(users.role),
        "directory_group" => text!(company.directory_group),
        "directory_groups" => text!(company.directory_groups),
        "cause" => text!(company.cause),
        "detail" => text!(company.detail),
        "scope" => text!(api_token.scope),
        "groups" => text!(nav.groups),
        "created_at" => text!(api_token.created),
        "expires_at" => text!(api_token.expires),
        "weekdays" => text!(calendars.weekdays),
        "excluded" => text!(calendars.excluded),
        "working" => text!(calendars.working),
        "windows" => text!(calendars.hours),
        "from" => text!(runs.from),
        "to" => text!(runs.to),
        "before" => text!(audit_field.before),
        "job" => text!(jobs.job),
        "run" => text!(audit_field.run),
        "failed_only" => text!(audit_field.failed_only),
        "original" => text!(audit_field.original),
        "idempotency_key" => text!(audit_field.idempotency_key),
        "scheduled_at" => text!(run.scheduled),
        "zone" => text!(job.zone),
        "skip_succeeded" => text!(backfill.skip),
        "backfill" => text!(trigger.backfill),
        "reason" => text!(holds.reason),
        "catch_up" => text!(holds.catch_up),
        "in_force" => text!(holds.in_force),
        "after_restore" => text!(holds.after_restore),
        "released_at" => text!(audit_field.released_at),
        "released_by" => text!(audit_field.released_by),
        _ => return None,
    })
}

pub fn value_label(path: &str, value: &Value, locale: Locale) -> String {
    let each = |value| value_label(path, value, locale);
    match value {
        Value::Bool(true) => tr!(locale, audit_field.yes),
        Value::Bool(false) => tr!(locale, audit_field.no),
        Value::String(text) => keyword(path, text, locale).unwrap_or_else(|| text.clone()),
        Value::Number(seconds) if path.ends_with("remind_every") && seconds.as_u64() == Some(0) => {
            tr!(locale, time.never)
        }
        Value::Number(percent) if path == "canary.share" => format!("{percent}%"),
        Value::Number(seconds) if is_span(path) => {
            Span::from_millis((seconds.as_f64().unwrap_or(0.0) * 1000.0).round() as i64)
                .describe(locale.into())
        }
        Value::Array(items) => items.iter().map(each).collect::<Vec<_>>().join(", "),
        grant if path.starts_with("grants.") => match grant["scripts"] {
            Value::Bool(true) => tr!(locale, role.scripting_editor),
            _ => value_label("role", &grant["role"], locale),
        },
        Value::Object(parts) => parts.values().map(each).collect::<Vec<_>>().join(" – "),
        other => other.to_string(),
    }
}

pub fn instant(path: &str, value: &Value) -> Option<Time> {
    let paths = [
        "schedule.at",
        "schedule.start",
        "schedule.end",
        "created_at",
        "expires_at",
        "from",
        "until",
        "scheduled_at",
        "released_at",
    ];
    value
        .as_str()
        .filter(|_| paths.contains(&path))?
        .parse()
        .ok()
}

fn is_span(path: &str) -> bool {
    let endings = [
        "timeout",
        "delay",
        "retention",
        "every",
        "spread",
        "token_overlap",
        "duration",
        "within",
    ];
    endings.iter().any(|ending| path.ends_with(ending))
}

fn keyword(path: &str, text: &str, locale: Locale) -> Option<String> {
    fn of<T: FromStr + Localize>(text: &str, locale: Locale) -> Option<String> {
        Some(text.parse::<T>().ok()?.localize(locale))
    }
    Some(match (path, text) {
        ("route", _) => of::<Route>(text, locale)?,
        ("overlap", _) => of::<Overlap>(text, locale)?,
        ("priority", _) => of::<Priority>(text, locale)?,
        ("misfire", _) => of::<Misfire>(text, locale)?,
        ("kind", _) => of::<ChannelKind>(text, locale)?,
        ("weekdays", _) => of::<Weekday>(text, locale)?,
        ("catch_up", _) => of::<CatchUp>(text, locale)?,
        ("until", _) => of::<DrainEnd>(text, locale)?,
        ("period", _) => JoinPeriod::try_from(SpanDraft::Text(text.to_owned()))
            .ok()?
            .localize(locale),
        ("language", _) => tr!(text.parse::<Locale>().ok()?, language.name),
        ("author" | "released_by", _) => actor_name(text, locale),
        ("replaced_secrets", "url") => tr!(locale, channels.url),
        ("replaced_secrets", "secret") => tr!(locale, channels.secret),
        ("params", _) => {
            let (params, number) = AuditEvent::split_cut_params(text)?;
            tr!(locale, audit_field.params_cut, params, number)
        }
        ("reason", Hold::RESTORE_REASON) => tr!(locale, holds.restore_reason),
        ("token_overlap", _) => text.parse::<Span>().ok()?.describe(locale.into()),
        ("after", "success") => tr!(locale, job_form.on_success),
        ("after", "failure") => tr!(locale, job_form.on_failure),
        ("after", "either") => tr!(locale, job_form.on_either),
        ("cause", _) => text
            .parse::<onbeat_model::SignInFailure>()
            .ok()?
            .describe(locale.into()),
        ("scope", "full") => tr!(locale, api_token.full),
        ("role" | "scope", _) => of::<Role>(text, locale)?,
        ("overlap_scope", "cluster") => tr!(locale, job_form.cluster),
        ("overlap_scope", "executor") => tr!(locale, job_form.executor),
        ("retry_backoff", "fixed") => tr!(locale, job_form.fixed),
        ("retry_backoff", "exponential") => tr!(locale, job_form.exponential),
        ("join", "any") => tr!(locale, job_form.join_any),
        ("join", "all") => tr!(locale, job_form.join_all),
        _ => return None,
    })
}
