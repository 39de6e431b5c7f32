//! Who may sign in, and the record of what they did.

use onbeat_model::name_key;
use sea_orm::ActiveValue::{NotSet, Set};
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter};

use super::tables::{account, audit};
use super::{Db, Result, millis};
use crate::record::AuditEntry;

pub(crate) type Account = account::Model;

pub(crate) async fn any(db: &impl Db) -> Result<bool> {
    Ok(account::Entity::find().one(db).await?.is_some())
}

pub(crate) async fn get(db: &impl Db, id: i32) -> Result<Option<Account>> {
    Ok(account::Entity::find_by_id(id).one(db).await?)
}

pub(crate) async fn by_name(db: &impl Db, name: &str) -> Result<Option<Account>> {
    Ok(account::Entity::find().filter(account::Column::NameKey.eq(name_key(name))).one(db).await?)
}

pub(crate) async fn insert(db: &impl Db, name: &str, password_hash: String) -> Result<()> {
    let row = account::ActiveModel {
        id: NotSet,
        name: Set(name.to_owned()),
        name_key: Set(name_key(name)),
        password_hash: Set(password_hash),
    };
    account::Entity::insert(row).exec_without_returning(db).await?;
    Ok(())
}

pub(crate) async fn audit(db: &impl Db, entry: AuditEntry) -> Result<()> {
    let row = audit::ActiveModel {
        id: NotSet,
        at: Set(millis(entry.at)),
        actor: Set(entry.actor),
        origin: Set(entry.origin.to_string()),
        action: Set(entry.action.to_owned()),
        subject: Set(entry.subject),
        before: Set(entry.before.map(|json| json.to_string())),
        after: Set(entry.after.map(|json| json.to_string())),
    };
    audit::Entity::insert(row).exec_without_returning(db).await?;
    Ok(())
}
