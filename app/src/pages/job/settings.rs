//! Describes a job's settings. Those that are not set are left out.

use leptos::prelude::*;
use onbeat_model::{
    Backoff, Cadence, HttpTask, Job, JobSpec, Join, Outcome, OverlapScope, Priority, Schedule,
    Span, Step, Task, Time,
};

use crate::components::{
    Badge, ExactTime, HoldsInForce, RelativeTime, Tone, fact, href_with, verbatim,
};
use crate::i18n::Locale;
use crate::language::{Localize, Text, step_name, task_summary, text, tr, translated};

#[component]
pub fn Settings(job: Memo<Job>) -> impl IntoView {
    let spec = Memo::new(move |_| job.read().spec.clone());
    let setting = move |label: Text, describe: fn(&JobSpec, Locale) -> Option<String>| {
        let value = translated(move |locale| describe(&spec.read(), locale).unwrap_or_default());
        (move || (!value.read().is_empty()).then(|| fact(label, value.into_any()))).into_any()
    };
    let next_at = Memo::new(move |_| job.read().next_at);
    let next = move || {
        match next_at.get() {
        Some(at) => view! { <RelativeTime at upcoming=true beside_exact=true /> <span class="detail"><ExactTime at /></span> }.into_any(),
        None => "–".into_any(),
    }
    };
    let tags = move || {
        let tags = Some(spec.read().tags.to_vec()).filter(|tags| !tags.is_empty())?;
        let link = |tag: String| {
            let page = href_with("/jobs".to_owned(), &[("tag", tag.clone())]);
            view! { <a href=page>{tag}</a> }
        };
        let chips =
            view! { <div class="tag-chips">{tags.into_iter().map(link).collect_view()}</div> };
        Some(fact(text!(tags.title), chips.into_any()))
    };
    let source = Signal::derive(move || match &spec.read().task {
        Task::Script(script) => script.source.clone(),
        _ => String::new(),
    });
    let request = Signal::derive(move || http(&spec.read()).map(request_text).unwrap_or_default());
    let task_in_full = move |step| {
        let text = move || match spec.read().task_of(step) {
            Some(Task::Script(script)) => script.source.clone(),
            Some(Task::Http(http)) => request_text(http),
            _ => String::new(),
        };
        verbatim(step_name(step), Signal::derive(text))
    };
    let shard_params = Signal::derive(move || {
        let line = |(index, params)| format!("{index} = {params}");
        spec.read()
            .shard_params
            .iter()
            .map(line)
            .collect::<Vec<_>>()
            .join("\n")
    });

    view! {
        <section class="card">
            <header class="card-header">
                <h2>{translated(move |locale| schedule_summary(&spec.read(), locale))}</h2>
                <Badge tone=Tone::Good label=text!(job_page.started) attr:hidden=move || !spec.read().enabled />
                <Badge tone=Tone::Neutral label=text!(jobs.stopped) attr:hidden=move || spec.read().enabled />
                {HoldsInForce::get().badge(job)}
                <span class="muted">{move || spec.read().description.clone()}</span>
            </header>
            <dl class="facts">
                {fact(text!(jobs.next), next.into_any())}
                {setting(text!(job.group), |spec, _| Some(spec.group.clone()))}
                {setting(text!(job_page.task), |spec, _| Some(task_summary(&spec.task)))}
                {setting(step_name(Step::Item), |spec, _| spec.task_of(Step::Item).map(task_summary))}
                {setting(step_name(Step::Then), |spec, _| spec.task_of(Step::Then).map(task_summary))}
                {setting(text!(fan_out.concurrency), |spec, _| Some(spec.fan_out.as_ref()?.concurrency?.to_string()))}
                {setting(text!(fan_out.tolerate), |spec, _| Some(spec.fan_out.as_ref()?.tolerate.to_string()))}
                {setting(text!(secrets.title), |spec, _| Some(spec.secrets.join(", ")))}
                {setting(text!(job.owner), |spec, _| Some(spec.owner.clone()))}
                {tags}
                {setting(text!(job.cron), |spec, _| match &spec.schedule.as_ref()?.cadence {
                    Cadence::Cron(cron) => Some(cron.to_string()),
                    _ => None,
                })}
                {setting(text!(job.zone), |spec, _| Some(spec.schedule.as_ref()?.zone.to_string()))}
                {setting(text!(job_page.start), |spec, _| schedule_bound(spec, |schedule| schedule.start))}
                {setting(text!(job_page.end), |spec, _| schedule_bound(spec, |schedule| schedule.end))}
                {setting(text!(job_page.spread), |spec, locale| span(spec.schedule.as_ref()?.spread, locale))}
                {setting(text!(job_page.calendar), |spec, _| spec.schedule.as_ref()?.calendar.clone())}
                {setting(text!(job_page.after), parents)}
                {setting(text!(pairing.period), |spec, locale| Some(spec.period?.localize(locale)))}
                {setting(text!(targeting.labels), |spec, _| Some(spec.labels.to_string()))}
                {setting(text!(targeting.canary), canary)}
                {setting(text!(priority.title), priority)}
                {setting(text!(job.route), |spec, locale| Some(spec.route.localize(locale)))}
                {setting(text!(job_page.shards), |spec, _| Some(spec.shards?.to_string()))}
                {setting(text!(job.overlap), |spec, locale| Some(spec.overlap.localize(locale)))}
                {setting(text!(job_form.overlap_scope), |spec, locale| Some(overlap_scope(spec.overlap_scope, locale)))}
                {setting(text!(job_form.queue_limit), |spec, _| Some(spec.queue_limit.to_string()))}
                {setting(text!(timers.concurrency), |spec, _| Some(spec.timer_concurrency?.to_string()))}
                {setting(text!(job.misfire), |spec, locale| spec.schedule.as_ref().map(|_| spec.misfire.localize(locale)))}
                {setting(text!(job.timeout), |spec, locale| span(spec.timeout, locale))}
                {setting(text!(job.retries), retries)}
                {setting(text!(job_form.retry_max_delay), longest_wait)}
                {setting(text!(job_form.expect_status), expected_statuses)}
                {setting(text!(job_form.http_timeout), |spec, locale| span(http(spec)?.timeout, locale))}
                {setting(text!(channels.title), |spec, _| Some(spec.alarm.channels.join(", ")))}
                {setting(text!(job_alarm.email), |spec, _| Some(spec.alarm.email.join(", ")))}
                {setting(text!(job_alarm.expected), |spec, locale| span(spec.alarm.expected_duration, locale))}
                {setting(text!(job_alarm.within), |spec, locale| span(spec.alarm.success_within, locale))}
                {setting(text!(job_alarm.pause), |spec, _| Some(spec.alarm.pause_after?.to_string()))}
                {setting(text!(channels.remind), reminders)}
                {setting(text!(job_page.retention), |spec, locale| span(spec.retention, locale))}
                {setting(text!(job_page.failure_retention), |spec, locale| span(spec.failure_retention, locale))}
                {verbatim(text!(job.params), Signal::derive(move || spec.read().params.clone()))}
                {verbatim(text!(job_form.shard_params), shard_params)}
                {verbatim(text!(job_page.script), source)}
                {verbatim(text!(job_page.request), request)}
                {task_in_full(Step::Item)}
                {task_in_full(Step::Then)}
            </dl>
        </section>
    }
}

fn schedule_summary(spec: &JobSpec, locale: Locale) -> String {
    match &spec.schedule {
        Some(schedule) => schedule.describe(locale.into()),
        None if spec.after.is_empty() => tr!(locale, jobs.manual),
        None => tr!(locale, job_page.after_parents),
    }
}

fn span(span: Option<Span>, locale: Locale) -> Option<String> {
    Some(span?.describe(locale.into()))
}

fn overlap_scope(scope: OverlapScope, locale: Locale) -> String {
    match scope {
        OverlapScope::Cluster => tr!(locale, job_form.cluster),
        OverlapScope::Executor => tr!(locale, job_form.executor),
    }
}

fn canary(spec: &JobSpec, locale: Locale) -> Option<String> {
    let canary = spec.canary.as_ref()?;
    Some(tr!(
        locale,
        targeting.canary_summary,
        share = canary.share,
        labels = &canary.labels
    ))
}

fn priority(spec: &JobSpec, locale: Locale) -> Option<String> {
    (spec.priority != Priority::default()).then(|| spec.priority.localize(locale))
}

fn longest_wait(spec: &JobSpec, locale: Locale) -> Option<String> {
    let grows = spec.retries > 0 && spec.retry_backoff == Backoff::Exponential;
    span(grows.then_some(spec.retry_max_delay), locale)
}

fn reminders(spec: &JobSpec, locale: Locale) -> Option<String> {
    match spec.alarm.remind_every {
        Some(Span::ZERO) => Some(tr!(locale, time.never)),
        interval => span(interval, locale),
    }
}

fn http(spec: &JobSpec) -> Option<&HttpTask> {
    spec.http_of(Step::First)
}

fn expected_statuses(spec: &JobSpec, _: Locale) -> Option<String> {
    let statuses = http(spec)?.expect_status.iter().map(u16::to_string);
    Some(statuses.collect::<Vec<_>>().join(", "))
}

/// Writes a request as it looks on the wire. The values of secret headers never reach the browser.
fn request_text(http: &HttpTask) -> String {
    let headers = http
        .headers
        .iter()
        .map(|(name, value)| format!("\n{name}: {value}"));
    let secrets = http
        .secret_headers
        .keys()
        .map(|name| format!("\n{name}: ••••••"));
    let headers: String = headers.chain(secrets).collect();
    let request = format!("{} {}{headers}\n\n{}", http.method, http.url, http.body);
    request.trim_end().to_owned()
}

fn schedule_bound(spec: &JobSpec, pick: fn(&Schedule) -> Option<Time>) -> Option<String> {
    let schedule = spec.schedule.as_ref()?;
    Some(
        pick(schedule)?
            .with_timezone(&schedule.zone)
            .format("%F %T")
            .to_string(),
    )
}

fn parents(spec: &JobSpec, locale: Locale) -> Option<String> {
    let conditions = spec.after.iter().map(|parent| {
        let outcome = match parent.on {
            Outcome::Success => tr!(locale, job_page.succeeds),
            Outcome::Failure => tr!(locale, job_page.fails),
            Outcome::Either => tr!(locale, job_page.ends),
        };
        let condition = format!("{} {outcome}", parent.job);
        match parent.offset {
            Some(offset) => tr!(locale, pairing.with_offset, condition, offset),
            None => condition,
        }
    });
    let conjunction = match spec.join {
        Join::Any => tr!(locale, job_page.or),
        Join::All => tr!(locale, job_page.and),
    };
    Some(conditions.collect::<Vec<_>>().join(&conjunction))
}

fn retries(spec: &JobSpec, locale: Locale) -> Option<String> {
    let number = spec.retries;
    let span = spec.retry_delay.describe(locale.into());
    (number > 0).then(|| match spec.retry_backoff {
        Backoff::Fixed => tr!(locale, job_page.retries_fixed, number, span),
        Backoff::Exponential => tr!(locale, job_page.retries_growing, number, span),
    })
}
