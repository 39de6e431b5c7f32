//! Onbeat's database migrations. Migration number N makes format N, and one that has been released is never edited.
//!
//! A migration is quick, rewrites no history, and can be run again after an interruption at any statement, since MySQL
//! commits each change of the schema by itself. On PostgreSQL and SQLite it is one transaction.
//! `CONTRIBUTING.md` shows how to add one.

mod bar;
mod company_sign_in;
mod dialect;
mod m0001_create_tables;
mod m0002_plain_names;

pub use bar::bar_older_servers;
pub use m0002_plain_names::FORMER_TABLES;
use sea_orm_migration::MigrationTrait;
pub use sea_orm_migration::MigratorTrait;

/// The format that this release reads and writes.
pub const FORMAT: i32 = 2;

pub struct Migrator;

impl MigratorTrait for Migrator {
    fn migrations() -> Vec<Box<dyn MigrationTrait>> {
        let one_for_each_format: [Box<dyn MigrationTrait>; FORMAT as usize] = [
            Box::new(m0001_create_tables::Migration),
            Box::new(m0002_plain_names::Migration),
        ];
        one_for_each_format.into()
    }
}

/// The format that the migration of this name makes, whether or not this release knows the migration.
pub fn format_made_by(migration: &str) -> Option<i32> {
    let (number, _) = migration.strip_prefix('m')?.split_once('_')?;
    number.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_migration_is_named_for_the_format_that_it_makes() {
        let migrations = Migrator::migrations();
        let formats = migrations
            .iter()
            .map(|migration| format_made_by(migration.name()));
        assert!(formats.eq((1..=FORMAT).map(Some)));
    }
}
