//! core-isa
