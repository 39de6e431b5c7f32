//! Decides what the next message to a receiver is about.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::mem::discriminant;

use chrono::TimeDelta;
use onbeat_model::{Reason, Time, Trouble};
use serde::Serialize;

use crate::record::{AlarmRecord, Notice, ReceiverRecord, SilenceRecord, Wave};

/// More kinds of news than this at once make one summary, not a message each.
const SEPARATE: usize = 3;
/// Once a receiver has heard of this many alarms with one cause, further ones wait for a summary.
const STORM: usize = 5;
/// That wait. It doubles with each summary, this many times.
const FIRST_HOLD: TimeDelta = TimeDelta::minutes(1);
const DOUBLINGS: u32 = 4;
/// A cause is forgotten this long after its hold has ended.
const MEMORY: TimeDelta = TimeDelta::minutes(5);
const WAVES: usize = 50;

/// In the order in which they are sent, so that an end never follows the next alarm of its job.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Event {
    End,
    Alarm,
    Pause,
    Reminder,
}

impl Event {
    pub fn next(alarm: &AlarmRecord, notice: &Notice) -> Self {
        match notice.told {
            None => Self::Alarm,
            Some(_) if !alarm.is_open() => Self::End,
            Some((_, count)) if alarm.pause.is_some_and(|pause| pause.count > count) => Self::Pause,
            Some(_) => Self::Reminder,
        }
    }
}

#[derive(Clone)]
pub(crate) struct News {
    pub event: Event,
    pub alarm: AlarmRecord,
    pub notice: Notice,
}

#[derive(Default)]
pub(super) struct Digest {
    /// By alarm.
    pub send: Vec<News>,
    /// Notices that a silence or a storm has put off, or made needless.
    pub held: Vec<Notice>,
}

pub(super) fn choose(
    pending: Vec<News>,
    silences: &[SilenceRecord],
    receiver: &ReceiverRecord,
    now: Time,
) -> Digest {
    let is_due = |news: &News| news.notice.due_at.is_some_and(|due_at| due_at <= now);
    let subject = |news: &News| (news.alarm.group, news.alarm.job, discriminant(&news.alarm.trouble));
    let returned: HashSet<_> =
        pending.iter().filter(|news| news.event == Event::Alarm && is_due(news)).map(subject).collect();
    let is_reminding = pending.iter().any(|news| news.event == Event::Reminder && is_due(news));

    let (mut digest, mut topics) = (Digest::default(), BTreeMap::<_, Vec<News>>::new());
    for news in pending {
        let silenced =
            silences.iter().filter(|silence| news.event != Event::End && silence.covers(&news.alarm, now));
        let is_overtaken = news.event == Event::End && returned.contains(&subject(&news));
        // Reminders that are half way to their time go along, so that a receiver gets them all in one message.
        let goes_along = is_reminding
            && news.event == Event::Reminder
            && news
                .notice
                .told
                .zip(news.notice.due_at)
                .is_some_and(|((told_at, _), due_at)| due_at - now <= now - told_at);
        if !(is_due(&news) || is_overtaken || goes_along) {
            continue;
        }
        let storm = wave_of(&news, &receiver.waves).map(hold_ends).filter(|end| *end > now && !is_overtaken);
        match (silenced.map(|silence| silence.until).max(), storm) {
            (Some(_), _) if !news.alarm.is_open() => {
                digest.held.push(Notice { due_at: None, is_done: true, ..news.notice })
            }
            (Some(until), _) | (None, Some(until)) => {
                digest.held.push(Notice { due_at: Some(until), ..news.notice })
            }
            (None, None) => {
                let cause =
                    if news.event == Event::Alarm { cause(&news.alarm.trouble) } else { String::new() };
                topics.entry((news.event, cause)).or_default().push(news);
            }
        }
    }
    digest.send = if receiver.failures > 0 || topics.len() > SEPARATE {
        topics.into_values().flatten().collect()
    } else {
        let oldest = |topic: &Vec<News>| topic.iter().map(|news| (news.event, news.alarm.id)).min();
        topics.into_values().min_by_key(oldest).unwrap_or_default()
    };
    digest.send.sort_by_key(|news| news.alarm.id);
    digest
}

/// Notes the causes that a delivered message told of.
pub(super) fn remember(waves: &mut Vec<Wave>, sent: &[News], now: Time) {
    waves.retain(|wave| now < hold_ends(wave) + MEMORY);
    let mut counts: HashMap<(bool, String), usize> = HashMap::new();
    for news in sent.iter().filter(|news| matches!(news.event, Event::Alarm | Event::End)) {
        *counts.entry((news.event == Event::End, cause(&news.alarm.trouble))).or_default() += 1;
    }
    for ((is_end, cause), alarms) in counts {
        match waves.iter_mut().find(|wave| wave.is_end == is_end && wave.cause == cause) {
            Some(wave) => {
                wave.summaries += u32::from(wave.alarms >= STORM);
                (wave.alarms, wave.told_at) = (wave.alarms + alarms, now);
            }
            None => waves.push(Wave { is_end, cause, alarms, summaries: 0, told_at: now }),
        }
    }
    waves.sort_by_key(|wave| std::cmp::Reverse(wave.alarms));
    waves.truncate(WAVES);
}

fn wave_of<'a>(news: &News, waves: &'a [Wave]) -> Option<&'a Wave> {
    let is_end = [Event::Alarm, Event::End].iter().position(|event| *event == news.event)? == 1;
    let cause = cause(&news.alarm.trouble);
    waves.iter().find(|wave| wave.is_end == is_end && wave.cause == cause)
}

fn hold_ends(wave: &Wave) -> Time {
    wave.told_at
        + if wave.alarms < STORM {
            TimeDelta::zero()
        } else {
            FIRST_HOLD * (1 << wave.summaries.min(DOUBLINGS))
        }
}

/// Equal for troubles that read alike but for their numbers, which are mostly ids, ports and times.
pub(super) fn cause(trouble: &Trouble) -> String {
    let words = match trouble {
        Trouble::Failing { reason: Some(Reason::Missed { .. }), .. } => "missed".to_owned(),
        Trouble::Failing { .. } | Trouble::NoExecutor => trouble.cause(Default::default()),
        Trouble::Slow { .. } | Trouble::Overdue { .. } => trouble.headline(Default::default()),
    };
    words.lines().next().unwrap_or_default().chars().filter(|c| !c.is_ascii_digit()).take(200).collect()
}
