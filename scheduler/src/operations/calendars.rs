//! Calendars, and the preview of a schedule.

use onbeat_model::{Calendar, CalendarDraft, Conflict, Flaw, Preview, PreviewRequest, Refusal, Subject};

use super::groups::NAMED_JOBS;
use super::{Caller, Edit, Scheduler, job_rules};
use crate::holidays;
use crate::store::{calendars, jobs};

impl Scheduler {
    /// By name.
    pub async fn list_calendars(&self, _: &Caller) -> Result<Vec<Calendar>, Refusal> {
        Ok(calendars::all(self.0.store.readers()).await?)
    }

    pub async fn get_calendar(&self, _: &Caller, name: &str) -> Result<Calendar, Refusal> {
        calendars::get(self.0.store.readers(), name).await?.ok_or(Refusal::NotFound(Subject::Calendar))
    }

    /// Creates or replaces a calendar. The jobs that name it follow it from now on.
    pub async fn save_calendar(&self, caller: &Caller, draft: &CalendarDraft) -> Result<Calendar, Refusal> {
        let calendar = draft.validate()?;
        self.store_calendar(caller, self.begin_edit().await?, calendar).await
    }

    /// Adds the days of an iCalendar file to a calendar, which is created if need be.
    pub async fn import_calendar(
        &self,
        caller: &Caller,
        name: &str,
        file: String,
    ) -> Result<Calendar, Refusal> {
        let now = self.now();
        let days = tokio::task::spawn_blocking(move || holidays::read(&file, now)).await;
        let days = days
            .unwrap_or_else(|error| Err(Flaw::Unreadable { detail: error.to_string() }))
            .map_err(|flaw| flaw.at("file"))?;
        let edit = self.begin_edit().await?;
        let old = calendars::get(&edit.db, name).await?;
        let mut draft = old
            .as_ref()
            .map_or_else(|| CalendarDraft { name: name.to_owned(), ..CalendarDraft::default() }, Into::into);
        for (entries, dates) in [(&mut draft.excluded, days.excluded), (&mut draft.working, days.working)] {
            entries.extend(dates.iter().map(ToString::to_string));
            entries.sort();
            entries.dedup();
        }
        self.store_calendar(caller, edit, draft.validate()?).await
    }

    pub async fn delete_calendar(&self, caller: &Caller, name: &str) -> Result<(), Refusal> {
        let edit = self.begin_edit().await?;
        let old = calendars::get(&edit.db, name).await?.ok_or(Refusal::NotFound(Subject::Calendar))?;
        let users = jobs::with_calendar(&edit.db, name).await?;
        if !users.is_empty() {
            return Err(Conflict::InUse {
                jobs: users.iter().take(NAMED_JOBS).map(|job| job.spec.path()).collect(),
            }
            .into());
        }
        calendars::delete(&edit.db, name).await?;
        let entry = self.audit(caller, "calendar.delete", &old.name).before(&old);
        edit.finish(entry, move |engine| engine.calendar_deleted(&old.name)).await
    }

    pub async fn preview(&self, _: &Caller, request: &PreviewRequest) -> Result<Preview, Refusal> {
        let schedule = request.schedule()?;
        let db = self.0.store.read().await?;
        let calendar = job_rules::calendar_of(&db, &schedule).await?;
        let job = match request.job {
            Some(id) => Some(super::jobs::existing(&db, id).await?),
            None => None,
        };
        let since = job
            .filter(|job| job.spec.enabled && job.spec.schedule.as_ref() == Some(&schedule))
            .map(|job| job.since);
        Ok(request.answer(&schedule, calendar.as_ref(), since, self.now())?)
    }

    async fn store_calendar(
        &self,
        caller: &Caller,
        edit: Edit,
        calendar: Calendar,
    ) -> Result<Calendar, Refusal> {
        let old = calendars::get(&edit.db, &calendar.name).await?;
        let entry = self.audit(caller, "calendar.save", &calendar.name).before(&old).after(&calendar);
        calendars::save(&edit.db, &calendar).await?;
        let mut users = Vec::new();
        for job in jobs::with_calendar(&edit.db, &calendar.name).await? {
            let job = job.revised(entry.at);
            jobs::update(&edit.db, &job).await?;
            users.push(job);
        }
        let told = calendar.clone();
        edit.finish(entry, |engine| engine.calendar_changed(told, users)).await?;
        Ok(calendar)
    }
}
