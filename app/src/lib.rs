//! Onbeat's console.
