//! What is typed into the job form, and the draft that it amounts to.

use leptos::prelude::*;
use onbeat_model::{FieldError, Flaw, JobDraft, Route, ScheduleDraft, SpanDraft, TaskDraft};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Cron,
    Every,
    Delay,
    At,
    Manual,
}

#[derive(Clone, Copy)]
pub struct Entries {
    /// Supplies every setting that the form does not show.
    original: StoredValue<JobDraft>,
    pub group: RwSignal<String>,
    pub name: RwSignal<String>,
    pub handler: RwSignal<String>,
    pub params: RwSignal<String>,
    pub kind: RwSignal<Kind>,
    pub cron: RwSignal<String>,
    pub every: RwSignal<String>,
    pub delay: RwSignal<String>,
    pub at: RwSignal<String>,
    pub zone: RwSignal<String>,
    pub description: RwSignal<String>,
    pub owner: RwSignal<String>,
    pub timeout: RwSignal<String>,
    pub retries: RwSignal<String>,
    pub route: RwSignal<String>,
    pub overlap: RwSignal<String>,
    pub misfire: RwSignal<String>,
}

impl Entries {
    pub fn blank(group: &str) -> Self {
        Self::new(JobDraft {
            group: group.to_owned(),
            schedule: Some(ScheduleDraft::default()),
            ..JobDraft::default()
        })
    }

    pub fn new(draft: JobDraft) -> Self {
        let original = StoredValue::new(draft.clone());
        let kind = match &draft.schedule {
            None => Kind::Manual,
            Some(ScheduleDraft { every: Some(_), .. }) => Kind::Every,
            Some(ScheduleDraft { delay: Some(_), .. }) => Kind::Delay,
            Some(ScheduleDraft { at: Some(_), .. }) => Kind::At,
            Some(_) => Kind::Cron,
        };
        let schedule = draft.schedule.unwrap_or_default();
        let span = |span| match span {
            Some(SpanDraft::Text(text)) => RwSignal::new(text),
            Some(SpanDraft::Seconds(seconds)) => RwSignal::new(seconds.to_string()),
            None => RwSignal::default(),
        };
        Self {
            original,
            group: RwSignal::new(draft.group),
            name: RwSignal::new(draft.name),
            handler: RwSignal::new(draft.task.handler),
            params: RwSignal::new(draft.params),
            kind: RwSignal::new(kind),
            cron: RwSignal::new(schedule.cron.unwrap_or_default()),
            every: span(schedule.every),
            delay: span(schedule.delay),
            at: RwSignal::new(schedule.at.unwrap_or_default()),
            zone: RwSignal::new(schedule.zone.unwrap_or_default()),
            description: RwSignal::new(draft.description),
            owner: RwSignal::new(draft.owner),
            timeout: span(draft.timeout),
            retries: RwSignal::new(draft.retries.to_string()),
            route: RwSignal::new(draft.route.to_string()),
            overlap: RwSignal::new(draft.overlap.to_string()),
            misfire: RwSignal::new(draft.misfire.to_string()),
        }
    }

    /// The form leaves a script or an HTTP call as it is.
    pub fn has_handler(self) -> bool {
        let task = &self.original.read_value().task;
        task.script.is_none() && task.http.is_none()
    }

    pub fn schedule(self) -> Option<ScheduleDraft> {
        let original = self.original.read_value().schedule.clone().unwrap_or_default();
        let zone = Some(self.zone.get());
        let rest = ScheduleDraft { cron: None, every: None, delay: None, at: None, zone, ..original };
        Some(match self.kind.get() {
            Kind::Cron => ScheduleDraft { cron: Some(self.cron.get()), ..rest },
            Kind::Every => ScheduleDraft { every: Some(SpanDraft::Text(self.every.get())), ..rest },
            Kind::Delay => ScheduleDraft { delay: Some(SpanDraft::Text(self.delay.get())), ..rest },
            Kind::At => ScheduleDraft { at: Some(self.at.get()), ..rest },
            Kind::Manual => return None,
        })
    }

    pub fn draft(self) -> JobDraft {
        let original = self.original.get_value();
        let route = self.route.read().parse().unwrap_or(original.route);
        // Shards belong to a broadcast. Under another route they would be a flaw that no field can mend.
        let broadcast = route == Route::Broadcast;
        JobDraft {
            group: self.group.get(),
            name: self.name.get(),
            task: TaskDraft { handler: self.handler.get(), ..original.task },
            params: self.params.get(),
            schedule: self.schedule(),
            description: self.description.get(),
            owner: self.owner.get(),
            timeout: Some(SpanDraft::Text(self.timeout.get())),
            retries: whole_number(&self.retries.read()),
            route,
            shards: original.shards.filter(|_| broadcast),
            shard_params: original.shard_params.filter(|_| broadcast),
            overlap: self.overlap.read().parse().unwrap_or(original.overlap),
            misfire: self.misfire.read().parse().unwrap_or(original.misfire),
            ..original
        }
    }

    pub fn flaws(self) -> Vec<FieldError> {
        let errors = self.draft().validate().err().unwrap_or_default();
        // The form gives exactly one cadence, so this flaw can only mean that its field is blank.
        let plainly = |error: FieldError| match error.flaw {
            Flaw::OneCadence => Flaw::Required.at(self.kind.get().path()),
            _ => error,
        };
        errors.into_iter().map(plainly).collect()
    }
}

impl Kind {
    pub fn path(self) -> &'static str {
        match self {
            Self::Cron => "schedule.cron",
            Self::Every => "schedule.every",
            Self::Delay => "schedule.delay",
            Self::At => "schedule.at",
            Self::Manual => "schedule",
        }
    }
}

/// Anything that is no number becomes one that validation refuses, with the range that it takes.
fn whole_number(typed: &str) -> u32 {
    let mut digits = typed.trim().chars().map(|digit| match digit {
        '０'..='９' => Some(u32::from(digit) - u32::from('０')),
        _ => digit.to_digit(10),
    });
    digits.try_fold(0_u32, |number, digit| number.checked_mul(10)?.checked_add(digit?)).unwrap_or(u32::MAX)
}

#[cfg(test)]
mod tests {
    use leptos::serde_json::{from_value, json};

    use super::*;

    #[test]
    fn an_untouched_form_gives_back_every_setting() {
        for schedule in [
            json!(null),
            json!({"cron": "0 0 2 * * ?", "zone": "Asia/Shanghai", "calendar": "workdays", "spread": "5m"}),
            json!({"every": 1.5, "start": "2027-01-01", "end": "2027-12-31"}),
            json!({"delay": "90s"}),
            json!({"at": "2027-10-31T02:30:00+01:00", "zone": "Europe/Berlin"}),
        ] {
            let job = json!({
                "group": "billing", "name": "collect", "task": {"handler": "collect"}, "enabled": false,
                "schedule": schedule, "params": "a\r\nb", "route": "broadcast", "shards": 2,
                "shard_params": "0=a,1=b", "overlap": "replace", "overlap_scope": "executor",
                "queue_limit": 7, "misfire": "all", "timeout": 30,
                "retries": 3, "retry_delay": 5, "retry_backoff": "exponential", "after": ["billing/load"],
                "join": "all", "retention": "3d", "description": "Collects", "owner": "ops",
            });
            let spec = from_value::<JobDraft>(job).unwrap().validate().unwrap();
            let saved = Owner::new().with(|| Entries::new(JobDraft::from(&spec)).draft());
            assert_eq!(saved.validate(), Ok(spec));
        }
    }

    #[test]
    fn retries_are_read_as_typed_and_nonsense_is_out_of_range() {
        assert_eq!(["", " 3 ", "１２"].map(whole_number), [0, 3, 12]);
        assert_eq!(["-1", "1.5", "two", "99999999999"].map(whole_number), [u32::MAX; 4]);
    }
}
