//! clb
