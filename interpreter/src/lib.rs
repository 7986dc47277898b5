//! The reference interpreter of Whale IR.
