//! Turns timers and items into their rows, and back.

use onbeat_model::{ItemState, JobId, RunId};
use onbeat_records::{WorkFacts, WorkOwner, WorkPlace, WorkRecord};

use crate::stored::{
    Decoded, decode_item_attempts, decode_timer, encode_item_attempts, encode_timer, parse_word,
};
use crate::tables::work;

pub(crate) fn owner_number(owner: WorkOwner) -> i64 {
    match owner {
        WorkOwner::Timers(job) => job.0.into(),
        WorkOwner::Items(run) => run.0,
    }
}

pub(crate) fn to_row(record: &WorkRecord) -> work::Model {
    let WorkRecord {
        owner,
        place,
        params,
        facts,
    } = record;
    let (state, attempt_id, facts) = match facts {
        WorkFacts::Timer(timer) => (
            timer.state.as_str(),
            None,
            Some(encode_timer(timer, place.position)),
        ),
        WorkFacts::Item { state, attempts } => {
            let last_sent = attempts
                .iter()
                .rfind(|attempt| attempt.cleared_at.is_some());
            let logging = last_sent.filter(|_| *state != ItemState::Succeeded);
            let facts = (!attempts.is_empty()).then(|| encode_item_attempts(attempts));
            (state.as_str(), logging.map(|attempt| attempt.id.0), facts)
        }
    };
    work::Model {
        owner: owner_number(*owner),
        work_key: place.key.to_string(),
        state: state.to_owned(),
        position: place.position,
        attempt_id,
        params: params.clone(),
        facts,
    }
}

pub(crate) fn from_row(row: &work::Model) -> Decoded<WorkRecord> {
    let work::Model {
        owner,
        work_key,
        state,
        position,
        attempt_id: _,
        params,
        facts,
    } = row;
    let (owner, facts) = match i32::try_from(*owner) {
        Ok(job) => {
            let timer = decode_timer(
                facts.as_deref().unwrap_or_default(),
                parse_word("state", state)?,
                *position,
            )?;
            (WorkOwner::Timers(JobId(job)), WorkFacts::Timer(timer))
        }
        Err(_) => {
            let attempts = facts
                .as_deref()
                .map(decode_item_attempts)
                .transpose()?
                .unwrap_or_default();
            (
                WorkOwner::Items(RunId(*owner)),
                WorkFacts::Item {
                    state: parse_word("state", state)?,
                    attempts,
                },
            )
        }
    };
    Ok(WorkRecord {
        owner,
        place: WorkPlace {
            position: *position,
            key: work_key.as_str().into(),
        },
        params: params.clone(),
        facts,
    })
}
