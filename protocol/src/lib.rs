//! The messages between Onbeat's server and its executors.
