//! The browser entry point of Onbeat's console.
