//! Runs Onbeat and XXL-JOB jobs inside a Rust service.
