//! Removes from definitions the fields that have their default value, which keeps exports and diffs short.

use std::sync::LazyLock;

use onbeat_model::{
    CalendarDraft, ChannelDraft, ChannelKind, Day, DefinitionKind, Definitions, GroupDefinition,
    HttpDraft, JobDraft, Outcome, ScheduleDraft, SignInRule, Step, TaskDraft, Tolerance,
};
use serde::Serialize;
use serde_json::{Value, json};

/// A job's defaults are learnt from the model, by validating a job that sets only what is required.
static JOB_DEFAULTS: LazyLock<Value> = LazyLock::new(|| {
    let task = TaskDraft {
        handler: "-".to_owned(),
        ..TaskDraft::default()
    };
    let minimal = JobDraft {
        group: "-".to_owned(),
        name: "-".to_owned(),
        task,
        ..JobDraft::default()
    };
    let filled = minimal
        .validate()
        .map(|spec| JobDraft::from(&spec))
        .unwrap_or_default();
    let mut job = json!(JobDraft {
        group: String::new(),
        name: String::new(),
        ..filled
    });
    job["schedule"] = json!(ScheduleDraft {
        zone: Some("UTC".to_owned()),
        ..ScheduleDraft::default()
    });
    let task = json!({"handler": "", "script": {"note": ""}, "http": HttpDraft::default()});
    job["fan_out"] =
        json!({"task": task, "then": task, "concurrency": null, "tolerate": Tolerance::NONE});
    job["task"] = task;
    job
});

static CHANNEL_DEFAULTS: LazyLock<Value> = LazyLock::new(|| {
    let minimal = ChannelDraft {
        name: "-".to_owned(),
        kind: Some(ChannelKind::Mail),
        to: vec!["ops@example.com".to_owned()],
        ..ChannelDraft::default()
    };
    let filled = minimal.validate(None).ok();
    json!(ChannelDraft {
        remind_every: filled.map(|spec| spec.remind_every.into()),
        ..ChannelDraft::default()
    })
});

pub fn strip_all(definitions: &Definitions) -> Value {
    fn each(kind: DefinitionKind, list: &[impl Serialize]) -> Vec<Value> {
        list.iter()
            .map(|definition| strip(kind, json!(definition)))
            .collect()
    }
    let mut all = json!({
        "calendars": each(DefinitionKind::Calendar, &definitions.calendars),
        "channels": each(DefinitionKind::Channel, &definitions.channels),
        "sign_in_rules": definitions.sign_in_rules.as_ref().map(|rules| each(DefinitionKind::SignInRule, rules)),
        "jobs": each(DefinitionKind::Job, &definitions.jobs),
        "groups": each(DefinitionKind::Group, &definitions.groups),
    });
    let absent = json!({"calendars": [], "channels": [], "sign_in_rules": null, "groups": []});
    remove_defaults(&mut all, &absent);
    all
}

pub fn strip(kind: DefinitionKind, mut definition: Value) -> Value {
    let every_day = || Some(Day::ALL.iter().copied().collect());
    let defaults = match kind {
        DefinitionKind::Job => return strip_job(definition),
        DefinitionKind::Group => json!(GroupDefinition::default()),
        DefinitionKind::Channel => CHANNEL_DEFAULTS.clone(),
        DefinitionKind::SignInRule => json!(SignInRule::default()),
        DefinitionKind::Calendar => {
            json!(CalendarDraft {
                weekdays: every_day(),
                ..CalendarDraft::default()
            })
        }
    };
    remove_defaults(&mut definition, &defaults);
    definition
}

pub fn strip_job(mut job: Value) -> Value {
    for step in Step::ALL {
        let pointer = format!("/{}/http", step.field().replace('.', "/"));
        if let Some(http) = job.pointer_mut(&pointer).filter(|http| http.is_object()) {
            let implied_method = if http["body"] == "" { "GET" } else { "POST" };
            remove_defaults(http, &json!({"method": implied_method}));
        }
    }
    for parent in job
        .get_mut("after")
        .and_then(Value::as_array_mut)
        .into_iter()
        .flatten()
    {
        remove_defaults(parent, &json!({"on": Outcome::Success}));
    }
    remove_defaults(&mut job, &JOB_DEFAULTS);
    job
}

/// Removes, at any depth, the fields that are null or equal to their default. A key that `defaults` lacks is kept
/// whatever its value, as the name of a header must be.
fn remove_defaults(value: &mut Value, defaults: &Value) {
    let Value::Object(fields) = value else { return };
    fields.retain(|key, value| {
        let Some(default) = defaults.get(key) else {
            return true;
        };
        let is_kept = !value.is_null() && value != default;
        remove_defaults(value, default);
        is_kept
    });
}
