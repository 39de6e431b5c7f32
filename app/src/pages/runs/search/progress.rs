//! Drives one search by a series of short calls, and keeps what it has found.

use std::time::Duration;

use leptos::prelude::*;
use onbeat_model::{RunId, Time, searched_back_to};

use super::matches::Match;
use crate::api::ApiError;
use crate::clock::Clock;
use crate::components::poll;
use crate::language::{Text, tr, translated};

/// The search pauses after this many further matches.
const MATCHES_AT_ONCE: u32 = 50;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum State {
    Searching,
    /// The search was stopped, has failed, or has found enough for now. It can go on.
    Paused,
    Ended,
}

/// The reply to one call.
pub(super) struct Slice<Cursor> {
    pub matches: Vec<Match>,
    /// The cursor with which to go on, and the run that it is at.
    pub next: Option<(Cursor, RunId)>,
}

#[derive(Clone, Copy)]
pub(super) struct Progress {
    pub state: RwSignal<State>,
    pub matches: RwSignal<Vec<Match>>,
    pub error: RwSignal<Option<ApiError>>,
    reached: RwSignal<Option<Time>>,
    /// How many more matches are wanted before the next pause.
    room: StoredValue<u32>,
}

impl Progress {
    /// `call` asks for up to so many matches from a cursor on.
    pub fn start<Cursor, Call>(call: impl Fn(Option<Cursor>, u32) -> Call + 'static) -> Self
    where
        Cursor: Clone + Send + Sync + 'static,
        Call: Future<Output = Result<Slice<Cursor>, ApiError>> + 'static,
    {
        let progress = Self {
            state: RwSignal::new(State::Searching),
            matches: RwSignal::new(Vec::new()),
            error: RwSignal::new(None),
            reached: RwSignal::new(None),
            room: StoredValue::new(MATCHES_AT_ONCE),
        };
        let cursor = StoredValue::new(None);
        // A change of state fetches again, which drops the reply that was under way. The cursor has not passed it.
        let fetch = move || {
            let is_searching = progress.state.get() == State::Searching;
            let call = is_searching.then(|| call(cursor.get_value(), progress.room.get_value()));
            async move { Some(call?.await) }
        };
        poll(fetch, move |reply| {
            match reply? {
                Ok(Slice { matches, next }) => {
                    let (next, reached) = next.unzip();
                    cursor.set_value(next);
                    progress.add(matches, reached);
                }
                Err(error) => {
                    progress.error.set(Some(error));
                    progress.state.set(State::Paused);
                }
            }
            (progress.state.get_untracked() == State::Searching).then_some(Duration::ZERO)
        });
        progress
    }

    fn add(self, matches: Vec<Match>, reached: Option<RunId>) {
        let room = self.room.get_value().saturating_sub(matches.len() as u32);
        self.room.set_value(room);
        self.matches.write().extend(matches);
        self.reached.set(reached.and_then(searched_back_to));
        if reached.is_none() {
            self.state.set(State::Ended);
        } else if room == 0 {
            self.state.set(State::Paused);
        }
    }

    pub fn stop_or_go_on(self) {
        if self.state.get() == State::Searching {
            return self.state.set(State::Paused);
        }
        self.room.set_value(MATCHES_AT_ONCE);
        self.error.set(None);
        self.state.set(State::Searching);
    }

    pub fn status(self) -> Text {
        let zone = Clock::get().zone;
        translated(move |locale| {
            let found = self.matches.read().len();
            let reached = self
                .reached
                .get()
                .map(|at| at.with_timezone(&zone.get()).format("%F %T").to_string());
            match (self.state.get(), reached) {
                (State::Ended, _) if found == 0 => tr!(locale, run_search.none),
                (State::Ended, _) => tr!(locale, run_search.ended, found),
                (State::Searching, None) => tr!(locale, run_search.searching),
                (State::Searching, Some(time)) => tr!(locale, run_search.searching_at, found, time),
                (State::Paused, None) => tr!(locale, run_search.stopped),
                (State::Paused, Some(time)) => tr!(locale, run_search.stopped_at, found, time),
            }
        })
    }
}
