//! The input is a job's parameters.

use onbeat_model::placeholder::{self, EarlierResult, Expansion, Values};
use onbeat_model::{AttemptId, RunId};

use crate::NOW;

pub fn read(input: &[u8]) -> Option<()> {
    let text = str::from_utf8(input).ok()?;
    assert_eq!(placeholder::rename_jobs(text, |_| None), text);
    placeholder::rename_jobs(text, |_| Some("billing/renamed".into()));
    placeholder::needs_shard_params(text);

    let results = [EarlierResult {
        job: "billing/export".into(),
        job_id: None,
        message: "\"42\" 行 ${run.id}".into(),
    }];
    let mut expansion = Expansion::new(Values {
        item: None,
        scheduled_at: NOW,
        zone: "Europe/Berlin".parse().ok()?,
        run: RunId(1),
        attempt: AttemptId(2),
        attempt_number: 1,
        shard: 0,
        shard_total: 2,
        shard_params: Some("${shard.index} ${scheduled-1d:%F}"),
        results: &results,
    });
    let body = expansion.body(text, &Default::default());
    assert!(placeholder::is_used_in(text) || body == text);
    expansion.params(text);
    expansion.url(text, &Default::default());
    expansion.finish().ok()
}
