//! Translations of the audit log's actions and interfaces.

use onbeat_model::{Action, Door};

use crate::i18n::Locale;
use crate::language::{Localize, tr};

impl Localize for Action {
    fn localize(&self, locale: Locale) -> String {
        match self {
            Self::SignIn => tr!(locale, audit_action.sign_in),
            Self::FailedSignIn => tr!(locale, audit_action.failed_sign_in),
            Self::ChangePassword => tr!(locale, audit_action.change_password),
            Self::ResetPassword => tr!(locale, audit_action.reset_password),
            Self::SaveSignInRule => tr!(locale, audit_action.save_sign_in_rule),
            Self::DeleteSignInRule => tr!(locale, audit_action.delete_sign_in_rule),
            Self::EndAccess => tr!(locale, audit_action.end_access),
            Self::SetSecondFactor => tr!(locale, audit_action.set_second_factor),
            Self::RemoveSecondFactor => tr!(locale, audit_action.remove_second_factor),
            Self::CreateUser => tr!(locale, audit_action.create_user),
            Self::UpdateUser => tr!(locale, audit_action.update_user),
            Self::DeleteUser => tr!(locale, audit_action.delete_user),
            Self::CreateToken => tr!(locale, audit_action.create_token),
            Self::RevokeToken => tr!(locale, audit_action.revoke_token),
            Self::CreateGroup => tr!(locale, audit_action.create_group),
            Self::UpdateGroup => tr!(locale, audit_action.update_group),
            Self::DeleteGroup => tr!(locale, audit_action.delete_group),
            Self::ReplaceGroupToken => tr!(locale, audit_action.replace_group_token),
            Self::DrainExecutor => tr!(locale, audit_action.drain_executor),
            Self::ResumeExecutor => tr!(locale, audit_action.resume_executor),
            Self::CreateJob => tr!(locale, audit_action.create_job),
            Self::UpdateJob => tr!(locale, audit_action.update_job),
            Self::MoveJob => tr!(locale, audit_action.move_job),
            Self::StartJob => tr!(locale, audit_action.start_job),
            Self::StopJob => tr!(locale, audit_action.stop_job),
            Self::DeleteJob => tr!(locale, audit_action.delete_job),
            Self::TriggerJob => tr!(locale, audit_action.trigger_job),
            Self::BackfillJob => tr!(locale, audit_action.backfill_job),
            Self::Rerun => tr!(locale, audit_action.rerun),
            Self::CancelRun => tr!(locale, audit_action.cancel_run),
            Self::CancelChain => tr!(locale, audit_action.cancel_chain),
            Self::PurgeRuns => tr!(locale, audit_action.purge_runs),
            Self::SaveCalendar => tr!(locale, audit_action.save_calendar),
            Self::DeleteCalendar => tr!(locale, audit_action.delete_calendar),
            Self::SaveChannel => tr!(locale, audit_action.save_channel),
            Self::DeleteChannel => tr!(locale, audit_action.delete_channel),
            Self::TestChannel => tr!(locale, audit_action.test_channel),
            Self::CreateSilence => tr!(locale, audit_action.create_silence),
            Self::EndSilence => tr!(locale, audit_action.end_silence),
            Self::AcceptClock => tr!(locale, audit_action.accept_clock),
            Self::DismissAlarm => tr!(locale, audit_action.dismiss_alarm),
            Self::PauseJob => tr!(locale, audit_action.pause_job),
            Self::Import => tr!(locale, audit_action.import),
            Self::MarkSucceeded => tr!(locale, audit_action.mark_succeeded),
            Self::CancelBackfill => tr!(locale, audit_action.cancel_backfill),
            Self::CreateHold => tr!(locale, audit_action.create_hold),
            Self::SaveSecret => tr!(locale, audit_action.save_secret),
            Self::DeleteSecret => tr!(locale, audit_action.delete_secret),
            Self::LabelExecutor => tr!(locale, audit_action.label_executor),
            Self::ReleaseHold => tr!(locale, audit_action.release_hold),
        }
    }
}

impl Localize for Door {
    fn localize(&self, locale: Locale) -> String {
        match self {
            Self::Console => tr!(locale, audit_door.console),
            Self::Rest => tr!(locale, audit_door.rest),
            Self::XxlJobApi => tr!(locale, audit_door.xxl_job_api),
            Self::Executor => tr!(locale, audit_door.executor),
            Self::CommandLine => tr!(locale, audit_door.command_line),
            Self::Directory => tr!(locale, audit_door.directory),
            Self::Alarm => tr!(locale, audit_door.alarm),
        }
    }
}
