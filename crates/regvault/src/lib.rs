//! regvault
