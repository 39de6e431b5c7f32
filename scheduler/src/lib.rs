//! Onbeat's store, engine and operations.
