//! The rules that give the members of a directory's groups their roles.

use onbeat_records::SignInRuleRecord;
use sea_orm::EntityTrait;

use crate::bulk;
use crate::connection::Db;
use crate::error::Result;
use crate::reading::decode_one;
use crate::stored::{decode, encode};
use crate::tables::sign_in_rules::{Column, Entity, Model};

const ONLY_ROW: i32 = 1;

#[derive(Clone, Debug, Default)]
pub struct StoredRules {
    pub rules: Vec<SignInRuleRecord>,
    pub revision: i64,
}

pub async fn get(db: &impl Db) -> Result<StoredRules> {
    let row = Entity::find_by_id(ONLY_ROW).one(db).await?;
    let stored = decode_one(db, row, |row| {
        Ok(StoredRules {
            rules: decode("rules", &row.rules)?,
            revision: row.revision,
        })
    })?;
    Ok(stored.unwrap_or_default())
}

pub async fn save(db: &impl Db, stored: &StoredRules) -> Result<()> {
    let row = Model {
        id: ONLY_ROW,
        revision: stored.revision,
        rules: encode(&stored.rules),
    };
    bulk::upsert::<Entity>(db, vec![row], &[Column::Revision, Column::Rules]).await
}
