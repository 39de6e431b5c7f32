//! Fills placeholders in for one attempt.

use serde::{Deserialize, Serialize};

use super::refers_to;
use super::syntax::{Kind, Piece, ResultPlaceholder, pieces};
use crate::{AttemptId, JobId, Reason, RunId, Time, Zone, limits};

/// Filling in may make a text this many bytes long.
const MAX_EXPANDED_BYTES: usize = 1 << 20;

/// What placeholders stand for in one attempt.
#[derive(Clone)]
pub struct Values<'a> {
    pub scheduled_at: Time,
    pub zone: Zone,
    pub run: RunId,
    pub attempt: AttemptId,
    pub attempt_number: u32,
    pub shard: u32,
    pub shard_total: u32,
    pub shard_params: Option<&'a str>,
    /// The item of a fan-out. It is data, in which nothing is filled in.
    pub item: Option<&'a str>,
    /// The parent that ended last comes first; earlier ancestors follow.
    pub results: &'a [EarlierResult],
}

/// The result message of a run earlier in the chain.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct EarlierResult {
    /// `group/name`.
    pub job: String,
    /// The id lets the result be found after its job has been renamed.
    pub job_id: Option<JobId>,
    pub message: String,
}

impl EarlierResult {
    /// Stands for a run that was marked as succeeded, and so gave no result.
    pub const ABSENT: Self = Self {
        job: String::new(),
        job_id: None,
        message: String::new(),
    };

    /// An executor may cut a message to the limit without saying so.
    fn may_be_cut(&self) -> bool {
        self.message.chars().count() >= limits::RESULT_MESSAGE
    }
}

/// Expands the texts of one attempt. A placeholder that has no value is left empty, and the texts
/// must then not be sent, which [`finish`](Self::finish) says.
pub struct Expansion<'a> {
    values: Values<'a>,
    failure: Option<Reason>,
}

impl<'a> Expansion<'a> {
    pub fn new(values: Values<'a>) -> Self {
        Self {
            values,
            failure: None,
        }
    }

    /// Returns the parameters that a handler gets. A shard's own parameters replace the job's,
    /// unless the job's say with `${shard.params}` where they go.
    pub fn params(&mut self, params: &str) -> String {
        if let Some(item) = self.values.item {
            return item.to_owned();
        }
        let is_shard_params = |piece: &Piece| matches!(piece.kind, Kind::ShardParams { .. });
        match self.values.shard_params {
            Some(own) if !pieces(params).iter().any(is_shard_params) => {
                self.fill(own, None, String::from)
            }
            _ => self.body(params),
        }
    }

    /// Expands an HTTP job's body, or any other text that a shard's parameters do not replace.
    pub fn body(&mut self, body: &str) -> String {
        self.fill(body, self.values.shard_params, String::from)
    }

    /// Expands an HTTP job's URL. Each value is percent-encoded, so that it cannot change the URL's
    /// structure.
    pub fn url(&mut self, url: &str) -> String {
        let encode = |text: String| {
            url::form_urlencoded::byte_serialize(text.as_bytes())
                .collect::<String>()
                .replace('+', "%20")
        };
        self.fill(url, self.values.shard_params, encode)
    }

    /// Gives the first reason for which a placeholder could not be filled in.
    pub fn finish(self) -> Result<(), Reason> {
        self.failure.map_or(Ok(()), Err)
    }

    fn fill(
        &mut self,
        text: &str,
        shard_params: Option<&str>,
        escape: fn(String) -> String,
    ) -> String {
        let mut expanded = String::with_capacity(text.len());
        for piece in pieces(text) {
            if matches!(piece.kind, Kind::Text | Kind::Malformed) {
                expanded += piece.text;
                continue;
            }
            match self.value_of(&piece, shard_params) {
                Ok(value) => expanded += &escape(value),
                Err(reason) => _ = self.failure.get_or_insert(reason),
            }
            if expanded.len() > MAX_EXPANDED_BYTES {
                self.failure.get_or_insert(Reason::ParamsTooLong);
                break;
            }
        }
        expanded
    }

    fn value_of(&mut self, piece: &Piece, shard_params: Option<&str>) -> Result<String, Reason> {
        let values = &self.values;
        Ok(match &piece.kind {
            Kind::Text | Kind::Malformed => piece.text.to_owned(),
            Kind::Scheduled(time) => time.format(values.scheduled_at, values.zone),
            Kind::Run => values.run.to_string(),
            Kind::Attempt => values.attempt.to_string(),
            Kind::AttemptNumber => values.attempt_number.to_string(),
            Kind::Shard => values.shard.to_string(),
            Kind::ShardTotal => values.shard_total.to_string(),
            Kind::ShardParams { .. } if values.item.is_some() => {
                values.item.unwrap_or_default().to_owned()
            }
            Kind::ShardParams { is_optional } => match shard_params {
                Some(own) => self.fill(own, None, String::from),
                None if *is_optional => String::new(),
                None => return Err(no_value(piece.text)),
            },
            Kind::Result(wanted) => result_text(wanted, piece.text, values.results)?,
        })
    }
}

fn result_text(
    wanted: &ResultPlaceholder,
    placeholder: &str,
    results: &[EarlierResult],
) -> Result<String, Reason> {
    let is_wanted =
        |result: &&EarlierResult| wanted.job.is_none_or(|job| refers_to(job, &result.job));
    let found = results.iter().find(is_wanted);
    let message = match found.filter(|result| **result != EarlierResult::ABSENT) {
        Some(result) if !wanted.is_optional && result.may_be_cut() => {
            let placeholder = placeholder.to_owned();
            return Err(Reason::ResultCut { placeholder });
        }
        Some(result) => &result.message,
        None if wanted.is_optional => "",
        None => return Err(no_value(placeholder)),
    };
    Ok(if wanted.as_json {
        serde_json::Value::from(message).to_string()
    } else {
        message.to_owned()
    })
}

fn no_value(placeholder: &str) -> Reason {
    let placeholder = placeholder.to_owned();
    Reason::NoValue { placeholder }
}
