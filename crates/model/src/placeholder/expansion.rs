//! Fills placeholders in for one attempt.

use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

use super::refers_to;
use super::syntax::{Kind, Piece, ResultPlaceholder, pieces};
use crate::{AttemptId, JobId, Reason, RunId, Time, Zone, limits};

/// Filling in may make a text this many bytes long.
const MAX_EXPANDED_BYTES: usize = 1 << 20;

/// The values of a job's secrets, by their names.
type Secrets = BTreeMap<String, String>;
/// Parameters are stored and shown, so no secret is filled in there.
static NO_SECRETS: Secrets = Secrets::new();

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
                self.fill(own, None, &NO_SECRETS, String::from)
            }
            _ => self.fill(params, self.values.shard_params, &NO_SECRETS, String::from),
        }
    }

    /// Expands an HTTP job's body.
    pub fn body(&mut self, body: &str, secrets: &Secrets) -> String {
        self.fill(body, self.values.shard_params, secrets, String::from)
    }

    /// Expands an HTTP job's URL. Each value is percent-encoded, so that it cannot change the URL's
    /// structure.
    pub fn url(&mut self, url: &str, secrets: &Secrets) -> String {
        self.fill(url, self.values.shard_params, secrets, |text| {
            percent_encode(&text)
        })
    }

    /// Expands the value of an HTTP job's header, in which only secrets are placeholders.
    pub fn header(value: &str, secrets: &Secrets) -> String {
        let fill = |piece: &Piece| secret_for(piece, secrets).unwrap_or(piece.text).to_owned();
        pieces(value).iter().map(fill).collect()
    }

    /// Gives the first reason for which a placeholder could not be filled in.
    pub fn finish(self) -> Result<(), Reason> {
        self.failure.map_or(Ok(()), Err)
    }

    fn fill(
        &mut self,
        text: &str,
        shard_params: Option<&str>,
        secrets: &Secrets,
        escape: fn(String) -> String,
    ) -> String {
        let mut expanded = String::with_capacity(text.len());
        for piece in pieces(text) {
            let secret = secret_for(&piece, secrets);
            if secret.is_none()
                && matches!(piece.kind, Kind::Text | Kind::Malformed | Kind::Secret(_))
            {
                expanded += piece.text;
                continue;
            }
            let value = match secret {
                Some(secret) => Ok(secret.to_owned()),
                None => self.value_of(&piece, shard_params),
            };
            match value {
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
            Kind::Text | Kind::Malformed | Kind::Secret(_) => piece.text.to_owned(),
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
                Some(own) => self.fill(own, None, &NO_SECRETS, String::from),
                None if *is_optional => String::new(),
                None => return Err(no_value(piece.text)),
            },
            Kind::Result(wanted) => result_text(wanted, piece.text, values.results)?,
        })
    }
}

pub fn percent_encode(text: &str) -> String {
    url::form_urlencoded::byte_serialize(text.as_bytes())
        .collect::<String>()
        .replace('+', "%20")
}

fn secret_for<'a>(piece: &Piece, secrets: &'a Secrets) -> Option<&'a str> {
    let Kind::Secret(wanted) = piece.kind else {
        return None;
    };
    let (_, value) = secrets
        .iter()
        .find(|(name, _)| name.eq_ignore_ascii_case(wanted))?;
    Some(value)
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
