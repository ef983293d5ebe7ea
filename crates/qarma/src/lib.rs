//! qarma
