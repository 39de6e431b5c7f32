//! A distributed job scheduler.
