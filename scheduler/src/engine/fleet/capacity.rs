//! The two bounds on work: requests in flight to one executor, and runs under way in one group. Reaching
//! either delays work and never drops it.

use chrono::TimeDelta;
use onbeat_model::{Address, GroupId, JobId};

use super::Fleet;
use crate::engine::{Ask, Context};
use crate::record::RunRecord;

/// Run requests that one executor may leave unanswered, so that a slow one holds up only its own work.
const MAX_SENDS: u32 = 32;
/// A connection idle for longer is not counted on. The shortest keep-alive of common servers is 5 s.
const WARM: TimeDelta = TimeDelta::seconds(4);

impl Fleet {
    /// If there is no room, the job is advanced again when there is.
    pub fn reserve_send(&mut self, group: GroupId, address: &Address, job: JobId) -> bool {
        let Some(member) = self.member_mut(group, address) else { return false };
        if member.sending == MAX_SENDS {
            member.senders.insert(job);
            return false;
        }
        member.sending += 1;
        member.pool.wanted = 0;
        true
    }

    pub fn has_sends_in_flight(&self) -> bool {
        self.rosters.values().flat_map(|roster| roster.members.values()).any(|member| member.sending > 0)
    }
}

impl Context {
    pub(super) fn release_send(&mut self, group: GroupId, address: &Address) {
        let Some(member) = self.fleet.member_mut(group, address) else { return };
        member.sending = member.sending.saturating_sub(1);
        member.pool.used_at = Some(self.now);
        // A job that is woken may no longer want its turn, so the last answer wakes all that are left.
        let turns = if member.sending == 0 { usize::MAX } else { 1 };
        self.ready.extend(std::iter::from_fn(|| member.senders.pop_first()).take(turns));
    }

    /// Opens a connection for an attempt that is about to be due. It also finds a dead executor in time.
    pub fn warm_up(&mut self, group: GroupId, address: &Address) {
        let Some(pool) = self.fleet.member_mut(group, address).map(|member| &mut member.pool) else { return };
        if pool.used_at < Some(self.now - WARM) {
            (pool.open, pool.wanted, pool.used_at) = (0, 0, Some(self.now));
        }
        pool.wanted = MAX_SENDS.min(pool.wanted + 1);
        if pool.open < pool.wanted {
            pool.open += 1;
            self.call(group, address, Ask::Beat);
        }
    }

    /// Counts a run towards its group's cap. If there is no room, or other jobs have waited longer, its
    /// job gets in line and is advanced again at its turn.
    pub fn seat(&mut self, run: &mut RunRecord) -> bool {
        let Some(roster) = self.fleet.rosters.get_mut(&run.group).filter(|_| !run.memory.seated) else {
            return true;
        };
        let is_next =
            roster.group.max_concurrent.is_none() || roster.line.front().is_none_or(|job| *job == run.job);
        if roster.has_room() && is_next {
            roster.line.pop_front_if(|job| *job == run.job);
            self.seat_regardless(run);
        } else if !self.waits_in.contains(&run.group) {
            self.waits_in.push(run.group);
            if !roster.line.contains(&run.job) {
                roster.line.push_back(run.job);
            }
        }
        self.call_next_in_line(run.group);
        run.memory.seated
    }

    pub fn seat_regardless(&mut self, run: &mut RunRecord) {
        run.memory.seated = true;
        self.fleet.rosters.entry(run.group).and_modify(|roster| roster.seated += 1);
    }

    pub fn unseat(&mut self, run: &mut RunRecord) {
        if std::mem::take(&mut run.memory.seated) {
            self.fleet
                .rosters
                .entry(run.group)
                .and_modify(|roster| roster.seated = roster.seated.saturating_sub(1));
            self.call_next_in_line(run.group);
        }
    }

    /// Takes the job out of the lines in which it no longer waits. `lines` are those it was in before.
    pub fn leave_lines(&mut self, lines: &mut Vec<GroupId>) {
        for group in std::mem::replace(lines, self.waits_in.clone()) {
            if let Some(roster) = self.fleet.rosters.get_mut(&group).filter(|_| !lines.contains(&group)) {
                if let Some(place) = roster.line.iter().position(|job| *job == self.job) {
                    roster.line.remove(place);
                }
                self.call_next_in_line(group);
            }
        }
    }

    fn call_next_in_line(&mut self, group: GroupId) {
        let next = self
            .fleet
            .roster(group)
            .filter(|roster| roster.has_room())
            .and_then(|roster| roster.line.front());
        self.ready.extend(next);
    }
}
