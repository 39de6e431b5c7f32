use onbeat_model::{Action, Door};

use crate::i18n::Locale;
use crate::language::say;

pub fn action_words(action: Action, locale: Locale) -> String {
    match action {
        Action::SignIn => say!(locale, audit_action.sign_in),
        Action::FailedSignIn => say!(locale, audit_action.failed_sign_in),
        Action::ChangePassword => say!(locale, audit_action.change_password),
        Action::ResetPassword => say!(locale, audit_action.reset_password),
        Action::CreateUser => say!(locale, audit_action.create_user),
        Action::UpdateUser => say!(locale, audit_action.update_user),
        Action::DeleteUser => say!(locale, audit_action.delete_user),
        Action::CreateToken => say!(locale, audit_action.create_token),
        Action::RevokeToken => say!(locale, audit_action.revoke_token),
        Action::CreateGroup => say!(locale, audit_action.create_group),
        Action::UpdateGroup => say!(locale, audit_action.update_group),
        Action::DeleteGroup => say!(locale, audit_action.delete_group),
        Action::ReplaceGroupToken => say!(locale, audit_action.replace_group_token),
        Action::DrainExecutor => say!(locale, audit_action.drain_executor),
        Action::ResumeExecutor => say!(locale, audit_action.resume_executor),
        Action::CreateJob => say!(locale, audit_action.create_job),
        Action::UpdateJob => say!(locale, audit_action.update_job),
        Action::StartJob => say!(locale, audit_action.start_job),
        Action::StopJob => say!(locale, audit_action.stop_job),
        Action::DeleteJob => say!(locale, audit_action.delete_job),
        Action::TriggerJob => say!(locale, audit_action.trigger_job),
        Action::BackfillJob => say!(locale, audit_action.backfill_job),
        Action::Rerun => say!(locale, audit_action.rerun),
        Action::CancelRun => say!(locale, audit_action.cancel_run),
        Action::CancelChain => say!(locale, audit_action.cancel_chain),
        Action::PurgeRuns => say!(locale, audit_action.purge_runs),
        Action::SaveCalendar => say!(locale, audit_action.save_calendar),
        Action::DeleteCalendar => say!(locale, audit_action.delete_calendar),
        Action::SaveChannel => say!(locale, audit_action.save_channel),
        Action::DeleteChannel => say!(locale, audit_action.delete_channel),
        Action::TestChannel => say!(locale, audit_action.test_channel),
        Action::CreateSilence => say!(locale, audit_action.create_silence),
        Action::EndSilence => say!(locale, audit_action.end_silence),
        Action::DismissAlarm => say!(locale, audit_action.dismiss_alarm),
        Action::PauseJob => say!(locale, audit_action.pause_job),
        Action::Import => say!(locale, audit_action.import),
    }
}

pub fn door_words(door: Door, locale: Locale) -> String {
    match door {
        Door::Console => say!(locale, audit_door.console),
        Door::Rest => say!(locale, audit_door.rest),
        Door::XxlJobApi => say!(locale, audit_door.xxl_job_api),
        Door::Executor => say!(locale, audit_door.executor),
        Door::CommandLine => say!(locale, audit_door.command_line),
        Door::Alarm => say!(locale, audit_door.alarm),
    }
}
