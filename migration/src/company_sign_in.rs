//! The part of format 2 that holds company sign-in and the second factor.

use sea_orm_migration::prelude::*;
use sea_orm_migration::schema::{big_integer, integer, string_len_null, text, text_null};
use sea_orm_migration::sea_orm::DbBackend;

use crate::dialect::{Dialect, IndexKind, table};
use crate::m0002_plain_names::add_column;

pub(crate) async fn up(manager: &SchemaManager<'_>) -> Result<(), DbErr> {
    // This is a fingerprint of the issuer and the subject, which together are too long for an index.
    add_column(manager, "account", string_len_null("directory_key", 64)).await?;
    for name in ["directory", "refresh_token", "totp_seed", "totp_tries"] {
        let mut column = text_null(name);
        if manager.get_database_backend() == DbBackend::MySql {
            column.custom("longtext");
        }
        add_column(manager, "account", column).await?;
    }
    let dialect = Dialect::of(manager).await?;
    // One row holds all rules, from the first change on.
    let rules = table(
        "sign_in_rules",
        [integer("id"), big_integer("revision"), text("rules")],
    );
    dialect.create_table(rules.keyed_by(&["id"])).await?;
    dialect
        .create_index("account", &["directory_key"], IndexKind::Unique)
        .await
}
