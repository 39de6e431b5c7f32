//! One entity for each table. The migrations say what the columns mean.

use crate::bulk::TableLayout;

macro_rules! layouts {
    ($($module:ident)*) => { vec![$(TableLayout::of::<$module::Entity>()),*] };
}

macro_rules! entity {
    ($module:ident, $table:literal { $($columns:tt)* }) => {
        pub(crate) mod $module {
            use sea_orm::entity::prelude::*;

            #[derive(Clone, Debug, DeriveEntityModel)]
            #[sea_orm(table_name = $table)]
            pub struct Model { $($columns)* }

            #[derive(Clone, Copy, Debug, EnumIter, DeriveRelation)]
            pub enum Relation {}

            impl ActiveModelBehavior for ActiveModel {}
        }
    };
}

entity!(group, "executor_group" {
    #[sea_orm(primary_key)]
    pub id: i32,
    pub name: String,
    pub name_key: String,
    pub title: String,
    pub token: String,
    pub token_hash: String,
    pub old_token: Option<String>,
    pub old_token_hash: Option<String>,
    pub old_token_until: Option<i64>,
    pub addresses: String,
    pub scripts: bool,
    pub tokenless: bool,
    pub max_concurrent: Option<i32>,
    pub revision: i64,
    pub facts: Option<String>,
});

entity!(job, "job" {
    #[sea_orm(primary_key)]
    pub id: i32,
    pub group_id: i32,
    pub name: String,
    pub name_key: Option<String>,
    pub enabled: bool,
    pub search_text: String,
    pub spec: String,
    pub secrets: Option<String>,
    pub script_version: i32,
    pub script_saved_at: i64,
    pub calendar_key: Option<String>,
    pub receivers: Option<String>,
    pub retention: Option<i64>,
    pub failure_retention: Option<i64>,
    pub revision: i64,
    pub since: i64,
    pub earlier_schedules: Option<String>,
    pub created_at: i64,
    pub updated_at: i64,
    pub facts: Option<String>,
    pub applied_enabled: Option<bool>,
    pub tags: Option<String>,
    pub secret_names: Option<String>,
});

entity!(earlier_task, "earlier_task" {
    #[sea_orm(primary_key, auto_increment = false)]
    pub job_id: i32,
    #[sea_orm(primary_key, auto_increment = false)]
    pub version: i32,
    pub spec: String,
    pub script_version: i32,
    pub script_saved_at: i64,
});

entity!(former_retention, "former_retention" {
    #[sea_orm(primary_key, auto_increment = false)]
    pub job_id: i32,
    #[sea_orm(primary_key, auto_increment = false)]
    pub group_id: i32,
    pub retention: Option<i64>,
    pub failure_retention: Option<i64>,
});

entity!(spent_key, "spent_key" {
    #[sea_orm(primary_key, auto_increment = false)]
    pub job_id: i32,
    #[sea_orm(primary_key, auto_increment = false)]
    pub idempotency_key: String,
    pub ended_at: i64,
    pub failed: bool,
});

entity!(dependency, "dependency" {
    #[sea_orm(primary_key, auto_increment = false)]
    pub child_id: i32,
    #[sea_orm(primary_key, auto_increment = false)]
    pub parent_id: i32,
    pub position: i32,
    pub outcome: String,
});

entity!(calendar, "calendar" {
    #[sea_orm(primary_key, auto_increment = false)]
    pub name_key: String,
    pub rules: String,
});

entity!(imported, "imported" {
    #[sea_orm(primary_key, auto_increment = false)]
    pub kind: String,
    #[sea_orm(primary_key, auto_increment = false)]
    pub origin: String,
    pub facts: String,
});

entity!(edit_lock, "edit_lock" {
    #[sea_orm(primary_key, auto_increment = false)]
    pub id: i32,
    pub version: i64,
    pub format: i32,
});

entity!(edit, "edit" {
    #[sea_orm(primary_key, auto_increment = false)]
    pub version: i64,
    pub at: i64,
    pub changes: String,
});

entity!(member, "cluster_member" {
    #[sea_orm(primary_key)]
    pub id: i32,
    pub state: String,
    pub expires_at: i64,
    pub contact: String,
    pub health: String,
    pub barred: bool,
});

entity!(partition, "job_partition" {
    #[sea_orm(primary_key, auto_increment = false)]
    pub id: i32,
    pub owner_id: Option<i32>,
    pub epoch: i64,
    pub last_batch: i64,
    pub last_id: i64,
});

entity!(partition_message, "partition_message" {
    #[sea_orm(primary_key)]
    pub id: i64,
    pub partition_id: i32,
    pub facts: String,
});

entity!(group_permit, "group_permit" {
    #[sea_orm(primary_key, auto_increment = false)]
    pub run_id: i64,
    pub group_id: i32,
    pub position: i64,
    pub priority: i32,
});

entity!(permit_counter, "permit_counter" {
    #[sea_orm(primary_key, auto_increment = false)]
    pub group_id: i32,
    pub last_position: i64,
});

entity!(cursor, "job_cursor" {
    #[sea_orm(primary_key, auto_increment = false)]
    pub job_id: i32,
    pub revision: i64,
    pub last_at: Option<i64>,
    pub next_at: Option<i64>,
    pub healthy_at: Option<i64>,
    pub zone_offset: Option<i32>,
});

entity!(run, "run" {
    #[sea_orm(primary_key, auto_increment = false)]
    pub id: i64,
    pub job_id: i32,
    pub group_id: i32,
    pub state: String,
    pub scheduled_at: i64,
    pub slot: Option<i64>,
    pub displaced_at: Option<i64>,
    pub segment: i32,
    pub ended_at: Option<i64>,
    pub chain_id: Option<i64>,
    pub idempotency_key: Option<String>,
    pub facts: String,
    pub first_attempt: String,
});

entity!(attempt, "attempt" {
    #[sea_orm(primary_key, auto_increment = false)]
    pub id: i64,
    pub run_id: i64,
    pub facts: String,
});

entity!(arrival, "arrival" {
    #[sea_orm(primary_key, auto_increment = false)]
    pub child_id: i32,
    #[sea_orm(primary_key, auto_increment = false)]
    pub run_id: i64,
    pub facts: String,
});

entity!(executor, "executor" {
    #[sea_orm(primary_key, auto_increment = false)]
    pub group_id: i32,
    #[sea_orm(primary_key, auto_increment = false)]
    pub address: String,
    pub facts: String,
});

entity!(run_total, "run_total" {
    #[sea_orm(primary_key, auto_increment = false)]
    pub since: i64,
    #[sea_orm(primary_key, auto_increment = false)]
    pub group_id: i32,
    #[sea_orm(primary_key, auto_increment = false)]
    pub state: String,
    #[sea_orm(primary_key, auto_increment = false)]
    pub writer_partition: i32,
    pub runs: i64,
    /// The longest time from the recording of one of these runs to its end, in milliseconds, or 0 if that was short.
    pub longest_open: i64,
});

entity!(account, "account" {
    #[sea_orm(primary_key)]
    pub id: i32,
    pub name: String,
    pub name_key: String,
    pub password_hash: String,
    pub epoch: i64,
    pub enabled: bool,
    pub admin: bool,
    pub grants: String,
    pub revision: i64,
    pub directory_key: Option<String>,
    pub directory: Option<String>,
    pub refresh_token: Option<String>,
    pub totp_seed: Option<String>,
    pub totp_tries: Option<String>,
});

entity!(sign_in_rules, "sign_in_rules" {
    #[sea_orm(primary_key, auto_increment = false)]
    pub id: i32,
    pub revision: i64,
    pub rules: String,
});

entity!(sign_in, "sign_in" {
    #[sea_orm(primary_key, auto_increment = false)]
    pub id_hash: String,
    pub record: String,
    pub expires_at: i64,
});

entity!(audit, "audit" {
    #[sea_orm(primary_key)]
    pub id: i64,
    pub at: i64,
    pub actor: String,
    pub origin: String,
    pub action: String,
    pub subject: String,
    pub door: String,
    pub search_text: String,
    pub group_id: Option<i32>,
    pub job_id: Option<i32>,
    pub before: Option<String>,
    pub after: Option<String>,
});

entity!(script_version, "script_version" {
    #[sea_orm(primary_key, auto_increment = false)]
    pub job_id: i32,
    #[sea_orm(primary_key, auto_increment = false)]
    pub version: i32,
    pub facts: String,
});

entity!(log_chunk, "log_chunk" {
    #[sea_orm(primary_key, auto_increment = false)]
    pub attempt_id: i64,
    #[sea_orm(primary_key, auto_increment = false)]
    pub line: i64,
    pub next_line: i64,
    pub position: i64,
    pub run_id: i64,
    pub text: String,
});

entity!(run_timing, "run_timing" {
    #[sea_orm(primary_key, auto_increment = false)]
    pub since: i64,
    #[sea_orm(primary_key, auto_increment = false)]
    pub group_id: i32,
    #[sea_orm(primary_key, auto_increment = false)]
    pub measure: i32,
    #[sea_orm(primary_key, auto_increment = false)]
    pub bucket: i32,
    #[sea_orm(primary_key, auto_increment = false)]
    pub writer_partition: i32,
    pub runs: i64,
});

entity!(job_timing, "job_timing" {
    #[sea_orm(primary_key, auto_increment = false)]
    pub since: i64,
    #[sea_orm(primary_key, auto_increment = false)]
    pub job_id: i32,
    pub runs: i64,
    pub total: i64,
    pub longest: i64,
});

entity!(job_success, "job_success" {
    #[sea_orm(primary_key, auto_increment = false)]
    pub job_id: i32,
    pub last_at: i64,
});

entity!(job_failure, "job_failure" {
    #[sea_orm(primary_key, auto_increment = false)]
    pub job_id: i32,
    pub failures: i64,
    pub last_run_id: i64,
    pub last_at: i64,
});

entity!(api_token, "api_token" {
    #[sea_orm(primary_key)]
    pub id: i32,
    pub account_id: i32,
    pub name: String,
    pub token_hash: String,
    pub scope: String,
    pub limited_to: String,
    pub created_at: i64,
    pub expires_at: i64,
});

entity!(alarm, "alarm" {
    #[sea_orm(primary_key, auto_increment = false)]
    pub id: i64,
    pub group_id: i32,
    pub job_id: Option<i32>,
    pub ended_at: Option<i64>,
    pub facts: String,
});

entity!(outbox, "outbox" {
    #[sea_orm(primary_key)]
    pub id: i64,
    pub alarm_id: i64,
});

entity!(notice, "notice" {
    #[sea_orm(primary_key, auto_increment = false)]
    pub receiver: String,
    #[sea_orm(primary_key, auto_increment = false)]
    pub alarm_id: i64,
    pub due_at: Option<i64>,
    pub told_at: Option<i64>,
    pub told_count: i64,
    pub done: bool,
});

entity!(receiver, "receiver" {
    #[sea_orm(primary_key, auto_increment = false)]
    pub name: String,
    pub next_at: Option<i64>,
    pub facts: String,
});

entity!(channel, "channel" {
    #[sea_orm(primary_key, auto_increment = false)]
    pub name_key: String,
    pub settings: String,
});

entity!(silence, "silence" {
    #[sea_orm(primary_key)]
    pub id: i32,
    pub group_id: Option<i32>,
    pub job_id: Option<i32>,
    pub begins_at: i64,
    pub ends_at: i64,
    pub note: String,
    pub author: String,
});

entity!(hold, "job_hold" {
    #[sea_orm(primary_key)]
    pub id: i32,
    pub ends_at: Option<i64>,
    pub facts: String,
});

entity!(work, "keyed_work" {
    #[sea_orm(primary_key, auto_increment = false)] pub owner: i64,
    #[sea_orm(primary_key, auto_increment = false)] pub work_key: String,
    pub state: String,
    pub position: i64,
    pub attempt_id: Option<i64>,
    pub params: Option<String>,
    pub facts: Option<String>,
});

entity!(timer_tally, "timer_tally" {
    #[sea_orm(primary_key, auto_increment = false)] pub job_id: i32,
    pub pending: i64,
    pub largest: i32,
});

entity!(group_secret, "group_secret" {
    #[sea_orm(primary_key, auto_increment = false)]
    pub group_id: i32,
    #[sea_orm(primary_key, auto_increment = false)]
    pub name_key: String,
    pub name: String,
    pub value: String,
    pub updated_at: i64,
    pub updated_by: String,
});

entity!(encryption, "encryption" {
    #[sea_orm(primary_key, auto_increment = false)]
    pub id: i32,
    pub key_id: String,
    pub old_key_id: Option<String>,
    pub is_complete: bool,
});

/// The tables that hold what users have stored.
pub(crate) fn of_users() -> Vec<TableLayout> {
    layouts!(
        group job dependency calendar script_version cursor run attempt arrival executor partition_message log_chunk
        run_total run_timing job_timing job_success job_failure alarm outbox notice receiver channel silence
        account api_token sign_in sign_in_rules audit imported earlier_task former_retention spent_key hold work timer_tally group_secret encryption
    )
}

/// The tables through which the servers of a cluster coordinate.
pub(crate) fn of_the_cluster() -> Vec<TableLayout> {
    layouts!(edit_lock edit member partition group_permit permit_counter)
}
