//! Onbeat's database migrations.
