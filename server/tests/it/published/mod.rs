//! XXL-JOB's published executors, unchanged, each inside a small service of ours.
//!
//! `scripts/test` fetches them, builds the services and names them in the environment.

mod go;
mod host;
mod imported;
mod java;
mod pyxxl;
mod story;
