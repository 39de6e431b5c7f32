//! Encryption at rest, and how an installation moves from one key to another while it runs.
//!
//! One row says which key seals. It changes only once every member of the cluster has been started with the new key, so
//! all of them can read what any has written. Whatever is stored is then sealed anew, and the old key is needed no more.

mod cipher;
mod columns;

use std::time::Duration;

use onbeat_records::LEASE_DURATION;
use sea_orm::EntityTrait;

pub use self::cipher::{Cipher, SecretKey, SecretKeys};
use crate::connection::{Db, commit};
use crate::error::{Result, StoreError};
use crate::open::{Database, OpenError, sqlite};
use crate::store::Store;
use crate::tables::encryption::{Column, Entity, Model};
use crate::{bulk, servers};

/// A batch that read the old key's id just before the change has ended by now, or its server has lost its lease.
const STRAGGLER_DELAY: Duration = LEASE_DURATION.saturating_mul(4);

/// Why a server's keys do not fit the database.
#[derive(Debug, thiserror::Error)]
pub enum KeyError {
    #[error(
        "The database is encrypted, and ONBEAT_SECRET_KEY is not set. Set it to the key that the other servers have, or had. Nothing was changed."
    )]
    Missing,
    #[error(
        "The database is encrypted with another key than ONBEAT_SECRET_KEY. To change keys, give the former one as ONBEAT_OLD_SECRET_KEY. Nothing was changed."
    )]
    Wrong,
    #[error(
        "A change of keys is not finished. Give the new key as ONBEAT_SECRET_KEY, and the former one as ONBEAT_OLD_SECRET_KEY. Nothing was changed."
    )]
    ChangeUnfinished,
}

/// How far an installation has got with using a server's key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KeyChange {
    Done,
    /// Some member of the cluster was started with another key, or with none.
    AwaitsOtherServers,
}

/// Reads which key seals now. It fails in a server that lacks a key which is in use.
pub(crate) async fn refresh(db: &impl Db) -> Result<Option<Model>> {
    let cipher = db.cipher();
    if !cipher.is_set_up() {
        return Ok(None);
    }
    let state = Entity::find().one(db).await?;
    if let Some(Model {
        key_id, old_key_id, ..
    }) = &state
    {
        let lacks = |id: &String| !cipher.has_key(id);
        match cipher.current_key_id() {
            None => return Err(KeyError::Missing.into()),
            Some(_) if old_key_id.is_some() && old_key_id.iter().chain([key_id]).any(lacks) => {
                return Err(KeyError::ChangeUnfinished.into());
            }
            Some(_) if lacks(key_id) => return Err(KeyError::Wrong.into()),
            Some(_) => {}
        }
    }
    cipher.seal_with(state.as_ref().map(|state| state.key_id.clone()));
    Ok(state)
}

impl Store {
    /// Opens the database for a server that has these keys. If no other server is running, whatever is stored is sealed
    /// with the current key when this returns.
    pub async fn open_with_keys(
        database: &Database,
        keys: &SecretKeys,
    ) -> std::result::Result<Self, OpenError> {
        let failed = |error| match error {
            StoreError::Key(error) => OpenError::Key(error),
            error => OpenError::broken(database, error),
        };
        let open = async || {
            let store = Self::open(database).await?;
            store.cipher().set_keys(keys);
            refresh(store.readers()).await.map_err(failed)?;
            Ok::<_, OpenError>(store)
        };
        let mut store = open().await?;
        while let Some(change) = store
            .begin_change_if_alone(database)
            .await
            .map_err(failed)?
        {
            store.reseal(&change.key_id).await.map_err(failed)?;
            if let Database::Folder(folder) = database {
                store.close().await.map_err(failed)?;
                drop(store);
                sqlite::scrub(folder).await?;
                store = open().await?;
            }
            store.finish_change(&change.key_id).await.map_err(failed)?;
        }
        Ok(store)
    }

    pub fn cipher(&self) -> &Cipher {
        self.readers.cipher()
    }

    /// Moves a running cluster to this server's key, if all of its members have been started with that.
    pub async fn change_key(&self) -> Result<KeyChange> {
        loop {
            if self.is_settled(refresh(self.readers()).await?.as_ref()) {
                return Ok(KeyChange::Done);
            }
            let db = self.write_with_edit_lock().await?;
            let has_own_key = |member: &onbeat_records::ServerRecord| {
                member.contact.secret_key_id.as_deref() == self.cipher().current_key_id()
            };
            let may_begin = servers::all(&db).await?.iter().all(has_own_key);
            let Some(change) = self.begin_change(&db, may_begin).await? else {
                return Ok(KeyChange::AwaitsOtherServers);
            };
            commit(db).await?;
            tokio::time::sleep(STRAGGLER_DELAY).await;
            self.reseal(&change.key_id).await?;
            self.finish_change(&change.key_id).await?;
        }
    }

    fn is_settled(&self, state: Option<&Model>) -> bool {
        state.map(|state| &*state.key_id) == self.cipher().current_key_id()
            && state.is_none_or(|state| state.is_complete)
    }

    async fn begin_change_if_alone(&self, database: &Database) -> Result<Option<Model>> {
        if self.is_settled(refresh(self.readers()).await?.as_ref()) {
            return Ok(None);
        }
        let db = self.write_with_edit_lock().await?;
        if matches!(database, Database::Url(_)) && !servers::all(&db).await?.is_empty() {
            return Ok(None);
        }
        let change = self.begin_change(&db, true).await?;
        commit(db).await?;
        Ok(change)
    }

    /// Gives the change that is under way. If there is none and it `may_begin`, it begins the one to this server's key.
    async fn begin_change(&self, db: &impl Db, may_begin: bool) -> Result<Option<Model>> {
        let state = refresh(db).await?;
        if state.as_ref().is_some_and(|state| !state.is_complete) {
            return Ok(state);
        }
        let is_wanted = may_begin && !self.is_settled(state.as_ref());
        let Some(key_id) = self.cipher().current_key_id().filter(|_| is_wanted) else {
            return Ok(None);
        };
        let change = Model {
            id: 1,
            key_id: key_id.to_owned(),
            old_key_id: state.map(|state| state.key_id),
            is_complete: false,
        };
        save(db, change.clone()).await?;
        Ok(Some(change))
    }

    async fn reseal(&self, key_id: &str) -> Result<()> {
        for column in columns::SEALED {
            let mut after = None;
            loop {
                let db = self.write_with_edit_lock().await?;
                after = column.reseal_page(&db, key_id, after).await?;
                commit(db).await?;
                if after.is_none() {
                    break;
                }
            }
        }
        Ok(())
    }

    async fn finish_change(&self, key_id: &str) -> Result<()> {
        let db = self.write_with_edit_lock().await?;
        if let Some(state) = refresh(&db).await?.filter(|state| state.key_id == key_id) {
            save(
                &db,
                Model {
                    old_key_id: None,
                    is_complete: true,
                    ..state
                },
            )
            .await?;
            commit(db).await?;
            tracing::info!(
                "all secrets and tokens are encrypted with ONBEAT_SECRET_KEY, and no other key is needed"
            );
        }
        Ok(())
    }
}

async fn save(db: &impl Db, state: Model) -> Result<()> {
    let changeable = [Column::KeyId, Column::OldKeyId, Column::IsComplete];
    bulk::upsert::<Entity>(db, vec![state], &changeable).await
}
